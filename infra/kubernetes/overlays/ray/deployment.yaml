service_account: ugl-runner
schedules:
  refresh: 0 3 * * *
  retrain: 0 5 * * 1
# Raise it to start one run with the same config and image.
retrain_counter: 0
