# The default profile. A tenant's `digests` settings have the same shape, and override it key by key.
all:
  dedup_keys: [type, dedup_key]
  max_buffer_events: 100
  overflow_policy: spill-to-weekly
  max_send_attempts: 8
  backoff: [1m, 5m, 30m, 2h, 4h, 8h]
  send_timeout: 30s
  quiet_hours_respect: true
  quiet_hours_defer_action: hold-until-open-then-send
  skip_read: true
instant:
  backoff: [10s, 1m, 5m, 30m, 2h, 4h]
batched:
  window: 10m
daily:
  at: "08:00"
  weekdays: [monday, tuesday, wednesday, thursday, friday, saturday, sunday]
  skip_dates: []
weekly:
  at: "08:00"
  weekday: monday
  skip_dates: []
