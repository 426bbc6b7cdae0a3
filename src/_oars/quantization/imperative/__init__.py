"""The older interface, which PaddleSlim's programs use. Strings choose how it quantizes."""
