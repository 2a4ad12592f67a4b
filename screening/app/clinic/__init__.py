"""The Screen and Worklist panels: HTML drawn by the server, for one action at a time."""
