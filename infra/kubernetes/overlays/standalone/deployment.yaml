# Also retries a step that fails or runs out of memory. Remove it for KFP before 2.18.
retry_policy: Always
schedules:
  refresh: 0 3 * * *
  retrain: 0 5 * * 1
# Raise it to start one run with the same config and image.
retrain_counter: 0
