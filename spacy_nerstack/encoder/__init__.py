"""A frozen pretrained encoder, and the head that turns its features into emission scores."""

import os

# ONNX Runtime, the hub's client and its downloader all report on their use unless told not to.
# They read these when they are first imported, which our modules do only after this one. `hub.py`
# and `transformer.py` tell them again, in case the user's program has imported them already.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
