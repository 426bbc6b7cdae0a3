"""Elementary functions for generated code, written once for every vector width."""
