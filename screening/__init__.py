"""Screen chest X-rays and fundus photographs, offline."""

import os

# These libraries read their opt-outs when they load, so this comes before any import of them.
os.environ.update(ORT_DISABLE_TELEMETRY="1", GRADIO_ANALYTICS_ENABLED="False", HF_HUB_DISABLE_TELEMETRY="1")
