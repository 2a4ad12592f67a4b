"""Training, the two studies and speed measurements. Imports `screening`, never the reverse."""

import screening  # noqa: F401  (sets the telemetry opt-outs first)
