"""Time by kernel, as a table and as a Chrome trace."""
