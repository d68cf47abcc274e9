# Prometheus alert rules for Messages. The thresholds are a start: fit them to your traffic.
# They expect one scrape target, in a job named `messages`. See docs/reference/metrics.md.
groups:
  - name: messages
    rules:
      - alert: MessagesIsDown
        expr: up{job="messages"} == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: The web server or its database is not answering.

      - alert: DeliveriesAreLate
        expr: messages_delivery_lag_seconds > 300
        for: 10m
        labels: {severity: page}
        annotations:
          summary: A publication has waited {{ $value | humanizeDuration }} to reach its audience. Check the workers.

      - alert: ErasuresAreLate
        expr: messages_erasure_lag_seconds > 900
        labels: {severity: ticket}
        annotations:
          summary: An erasure has waited {{ $value | humanizeDuration }}. Check that `messages maintain` is running.

      - alert: DigestsAreOverdue
        expr: max by (channel, state) (messages_digest_overdue_seconds) > 900
        for: 10m
        labels: {severity: page}
        annotations:
          summary: A digest that is {{ $labels.state }} is {{ $value | humanizeDuration }} overdue. Check the workers and beat.

      - alert: BufferIsTooOld
        expr: messages_buffer_age_seconds{mode="daily"} > 5 * 86400 or messages_buffer_age_seconds{mode="weekly"} > 15 * 86400
        labels: {severity: ticket}
        annotations:
          summary: A {{ $labels.mode }} buffer has been open for {{ $value | humanizeDuration }}. Check its tenant's schedule.

      - alert: MailIsBeingRefused
        expr: >
          sum(increase(messages_send_attempts_total{channel="email", outcome!="sent"}[15m]))
          > 0.5 * sum(increase(messages_send_attempts_total{channel="email"}[15m])) + 5
        for: 15m
        labels: {severity: page}
        annotations:
          summary: Most attempts to send mail are failing. The console's attempts show the server's words.

      - alert: ProviderIsPaused
        expr: messages_provider_paused == 1 and messages_provider_backlog > 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.provider }} cannot be reached, or refuses our credentials. The console's Providers page has its words."

      - alert: ATenantIsBeingRefused
        expr: messages_provider_paused_tenants > 0
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.provider }} keeps failing a tenant's messages. The console's Providers page has its words."

      # Mail services close the accounts of senders whose mail bounces or draws complaints. These warn early.
      - alert: TooMuchMailBounces
        expr: >
          sum(increase(messages_feedback_total{channel="email", kind="bounced"}[1d]))
          > 0.02 * sum(increase(messages_send_attempts_total{channel="email", outcome="sent"}[1d])) + 10
        labels: {severity: ticket}
        annotations:
          summary: Over 2% of the past day's mail bounced. Check where the addresses come from.

      - alert: TooManyComplaints
        expr: >
          sum(increase(messages_feedback_total{channel="email", kind="complained"}[1d]))
          > 0.001 * sum(increase(messages_send_attempts_total{channel="email", outcome="sent"}[1d])) + 2
        labels: {severity: ticket}
        annotations:
          summary: Over 0.1% of the past day's mail was reported as spam.

      - alert: DigestsAreFailing
        expr: >
          sum(increase(messages_digests_finished_total{state="failed"}[1h]))
          > 0.05 * sum(increase(messages_digests_finished_total[1h])) + 2
        labels: {severity: page}
        annotations:
          summary: Over one digest in twenty has failed in the past hour. Nothing sends them until they are carried over.

      - alert: FailedDigestsAreWaiting
        expr: messages_failed_digests > 0
        for: 1d
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value }} failed digests have not been carried over."

      - alert: EntriesAreQuarantined
        expr: messages_quarantined_entries > 0
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value }} entries could not be rendered. Mend the template, then release them."

      - alert: AStepKeepsRaising
        expr: messages_raising_rows > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: The step of a {{ $labels.kind }} keeps raising. The console's first page shows the error.

      - alert: AStepKeepsFailing
        expr: increase(messages_step_errors_total[5m]) > 0
        for: 15m
        labels: {severity: page}
        annotations:
          summary: The step {{ $labels.step }} keeps failing, so its work waits. The workers' logs show the error.

      - alert: ManyEventsAreSpilling
        expr: sum(increase(messages_spilled_events_total[1d])) > 1000
        labels: {severity: ticket}
        annotations:
          summary: Daily buffers are overflowing into weekly ones. Look for a noisy publisher, or raise max_buffer_events.

      # A publisher that uses two tokens shows each in turn, so this takes the earlier end of the past hour.
      - alert: ATokenIsEnding
        expr: >
          min_over_time(messages_publisher_token_expiry_timestamp_seconds[1h]) - time() < 7 * 86400
          and max_over_time(messages_publisher_token_renews[1h]) == 0
        labels: {severity: ticket}
        annotations:
          summary: The token that {{ $labels.publisher }} uses ends within a week, or has ended. Make a new one on its page in the console.

      - alert: ASubscriberIsBehind
        expr: messages_outbox_oldest_age_seconds > 900
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.subscriber }} has not taken a terminal notification for {{ $value | humanizeDuration }}."

      - alert: ASubscriberIsBehindTheActivity
        expr: messages_outbox_activity_oldest_age_seconds > 900
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.subscriber }} is {{ $value | humanizeDuration }} behind the activity, which is kept for 30 days."

      - alert: ASubscriberMissedActivity
        expr: time() - messages_outbox_activity_gap_timestamp_seconds < 86400
        labels: {severity: ticket}
        annotations:
          summary: "Records were pruned before {{ $labels.subscriber }} took them."
