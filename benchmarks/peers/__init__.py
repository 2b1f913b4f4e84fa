"""suffice beside its-hub, dspy and the openai SDK, against one loopback server.

    scripts/peers.sh [cpu] [votes] [limits] [--recordings FOLDER]

The script installs the peers in an environment of their own. Output is Markdown.
"""
