"""Static mode: build a Program first, and run it afterwards."""
