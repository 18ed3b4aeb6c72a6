# The experiment. A change here starts one run.
input:
  events: s3://my-bucket/events/
