export const USERS = [
  { id: "ada", name: "Ada Lovelace" },
  { id: "grace", name: "Grace Hopper" },
];

export const SAMPLES = [
  {
    label: "A comment",
    type: "comment.created",
    subject: "plan/spring",
    content: { title: "Alan commented on the spring timetable", body: "Could the early ferry leave at seven?", actor: { id: "alan", name: "Alan Turing" } },
  },
  {
    label: "A task",
    type: "task.assigned",
    content: { title: "Katherine asked you to check the moorings", body: "Pier 4, before the storm.", actor: { id: "katherine", name: "Katherine Johnson" } },
  },
  {
    label: "An invoice",
    type: "invoice.overdue",
    content: { title: "Invoice 1042 is overdue", body: "It was due on 1 December, for 1,280 euros." },
  },
];
