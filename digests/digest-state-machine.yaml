# The states of a digest, and the only moves between them. The code reads this file,
# and a test compares the table in docs/concepts/digests.md with it.
initial: buffering
transitions:
  buffering: [closed]
  closed: [rendered, skipped_empty, failed]
  rendered: [send_pending, deferred, skipped_empty, failed]
  deferred: [send_pending, skipped_empty, failed]
  send_pending: [send_pending, sent, failed, deferred, skipped_empty]
  sent: []
  failed: []
  skipped_empty: []
# The moves that an operator may ask for.
operator_transitions:
  buffering: [closed]
