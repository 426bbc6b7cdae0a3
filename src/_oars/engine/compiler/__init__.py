"""From a Graph to machine code: fusion, loop schedules, LLVM and the cache."""
