"""OpenAI's chat completions protocol, without I/O. Each transport only moves the bytes."""
