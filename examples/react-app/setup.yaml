tenants:
  harbour:
    name: Harbour
    allowed_origins: ["http://localhost:5173"]
    categories:
      comment.created: {label: Comments}
      task.assigned: {label: Tasks}
      invoice.overdue: {label: Invoices}

publishers:
  harbour:
    enrollments:
      - {tenant: harbour, source: /harbour, capabilities: [publish]}
    grants:
      - {tenant: harbour, capabilities: [directory, sign-in]}
