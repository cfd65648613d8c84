"""Manual correction of a tagged text: project file, queue, decisions, fine-tuning and export.

`session.Review` is the entry point. This package does not depend on the web server.
"""
