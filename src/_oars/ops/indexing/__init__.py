"""Reading and replacing elements by position or by mask."""
