# For each category: every how many days it has an event, the share of people whom that is for, and their chances of
# reading it, clicking it and unsubscribing. A template's versions are by how many days ago each was saved.
comment.created: {title: New comment on your task, every: 1, audience: 0.6, read: 0.8, click: 0.4}
build.finished: {title: The nightly build passed, every: 1, audience: 0.7, read: 0.15, click: 0.03}
report.ready: {title: Your weekly report is ready, every: 7, audience: 0.5, read: 0.6, click: 0.5, leave: 0.01}
offer.announced: {title: Two months free on the yearly plan, every: 3, audience: 0.6, read: 0.4, click: 0.15, leave: 0.06}
tip.suggested:
  every: 1
  audience: 0.9
  versions:
    28: {title: Tip of the day, read: 0.3, click: 0.05}
    12: {title: "Save {{ attributes.minutes }} minutes a week with this shortcut", read: 0.65, click: 0.3}
