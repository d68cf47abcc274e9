// One item or thread of the list. `data-role` names each control, so that focus can return to it when the row is rebuilt.
import { statusOf } from "messages-client";

import { avatar, faces } from "./avatar.js";
import { bodyOf, filesOf } from "./body.js";
import { button, h, icon, toolButton, writtenAs } from "./dom.js";

function mornings(days) {
  const date = new Date();
  date.setDate(date.getDate() + days);
  return date.setHours(9, 0, 0, 0);
}

const SNOOZES = {
  snoozeHour: () => Date.now() + 3_600_000,
  snoozeTomorrow: () => mornings(1),
  snoozeWeek: (firstWorkingDay) => mornings((8 + firstWorkingDay - new Date().getDay()) % 7 || 7),
};

// `view` is the row's own state, and `panel` does what its controls ask.
export function row(item, view, panel) {
  const { say } = panel;
  const status = statusOf(item);
  // An open thread's items have rows of their own. A closed one leads with what is urgent in it, or else its latest.
  const isHeading = Boolean(item.members && view.expanded);
  const lead = (!isHeading && item.urgent_item) || item.latest || item;
  const format = (instant, style) => new Date(instant).toLocaleString(panel.language, style);
  const text = (part, value, content) => value && h("p", { part, ...writtenAs(content) }, value);
  const link = (role, url, label, detail, content, part) => {
    const follow = (event) => event.button > 1 || panel.activate(event, { item: lead, url, ...detail });
    return h("a", { href: url, part, ...(label ? writtenAs(content) : { rel: "noreferrer" }), "data-role": role, onclick: follow, onauxclick: follow }, label);
  };
  const tool = (role, name, onclick, more) => toolButton(name, say(name), { "data-role": role, onclick, ...more });
  const change = (patch, undoable) => () => panel.change(item, patch, undoable);

  const message = (content, role, detail) => [
    ...bodyOf(content, (name, url) => link(role + name, url, null, detail), panel),
    filesOf(content, lead, panel),
  ];
  const fact = (part, ...children) => h("span", { class: "fact", part }, ...children);
  const resolved = (content) => content.resolved && text("resolved", content.resolved.title ?? say("resolved"), content.resolved);

  function title(isControl) {
    const named = isHeading && item.thread_title ? { title: item.thread_title } : lead;
    const words = h("span", {}, named.title, (item.entries || item.members) && icon("chevron"));
    const opens = item.entries || item.members || item.body_html;
    const onclick = (event) => (item.members ? panel.expandThread(item) : panel.expand(event, item));
    const toggle = { ...writtenAs(named), "data-role": "title", "aria-expanded": opens ? Boolean(view.expanded) : null, onclick };
    const control = () => (item.url && !item.entries && !item.members ? link("title", item.url, words, {}, item) : button(toggle, words));
    return h("div", { part: `title ${status}` }, isControl ? control() : h("div", writtenAs(named), words));
  }

  function entries() {
    if (!view.expanded) {
      const titles = item.entries.flatMap((entry) => [" · ", h("bdi", writtenAs(entry), entry.title)]);
      return titles.length > 0 && h("p", { class: "titles", part: "body", ...writtenAs(item) }, titles.slice(1));
    }
    const listed = item.entries.map((entry, place) => [
      entry.actor && h("p", { part: "byline" }, avatar(entry.actor), h("bdi", {}, entry.actor.name)),
      entry.url ? link(`entry${place}`, entry.url, entry.title, { entry }, entry, "entry-title") : text("entry-title", entry.title, entry),
      ...message(entry, `entry${place}`, { entry }),
      resolved(entry),
    ]);
    if (item.more) listed.push([link("more", panel.own(item.more_url), say("andMore", { count: item.more }))]);
    if (item.spilled) {
      const when = new Date(item.spilled.send_at).toLocaleString(panel.language, { dateStyle: "medium", timeStyle: "short" });
      listed.push([link("spilled", panel.own(item.spilled.url), say("spilled", { count: item.spilled.total, when }))]);
    }
    return h("ul", { class: "entries" }, listed.map((parts) => h("li", { part: "entry" }, parts)));
  }

  const isByMany = item.members && (isHeading || !item.urgent_item);
  const actors = isByMany ? item.actors : lead.actor ? [lead.actor] : [];

  function byline() {
    const [first, second, third] = actors.map(({ name }) => name);
    const last = isByMany && item.actor_count > 3 ? say("others", { count: item.actor_count - 2 }) : third;
    const words = second ? say(last ? "threeActors" : "twoActors", { first, second, third: last }) : first;
    const total = item.members && h("span", { part: "count", title: say("inThread", item) }, String(item.count));
    return (words || total) && fact("byline", h("bdi", {}, words), total);
  }

  function facts() {
    const label = item.entries ? say("summary") : panel.label(lead.type);
    const soon = { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" };
    return [
      panel.isUrgent(lead) && fact("flag urgent", say("urgent")),
      item.muted && fact("flag", say("muted")),
      lead.revised_at && !isHeading && fact("flag", say("edited")),
      status === "snoozed" && fact("flag", say("snoozedUntil", { time: format(item.snoozed_until, soon) })),
      byline(),
      label && !item.within && h("span", { class: "fact kind" }, h("bdi", { part: "category" }, label)),
    ];
  }

  // Under a host's drawing the row has the title's control, so the content has only its words.
  function content(hasControl) {
    const exact = format(lead.created_at, { dateStyle: "long", timeStyle: "short" });
    const actions = (isHeading ? [] : lead.actions).map((action, place) =>
      link(`action${place}`, action.url, action.label, { action }, lead, place ? "action" : "action primary"),
    );
    return h(
      "div",
      { class: view.expanded ? "expanded" : null, part: "content" },
      faces(lead, actors, panel),
      h("div", { class: "head" }, title(hasControl), h("time", { part: "time", datetime: lead.created_at, title: exact })),
      h("div", { class: "text" }, facts(), item.entries ? entries() : !isHeading && message(lead, "", {})),
      !isHeading && resolved(lead),
      actions.length && h("div", { class: "choices actions" }, actions),
    );
  }

  function tools() {
    if (status === "archived") return tool("archive", "unarchive", change({ archived: false }));
    if (status === "snoozed") return tool("snooze", "unsnooze", change({ snoozed_until: null }));
    return [
      tool("read", item.read_at ? "markUnread" : "markRead", change({ read: !item.read_at })),
      tool("snooze", "snooze", () => panel.toggle(item, "snoozing"), { "aria-expanded": Boolean(view.snoozing) }),
      tool("archive", "archive", change({ archived: true }, "archived")),
    ];
  }

  const snoozes = Object.entries(SNOOZES).map(([name, end]) => {
    const until = () => end(panel.firstWorkingDay);
    const onclick = () =>
      panel.change(item, { snoozed_until: new Date(until()).toISOString() }, "snoozed");
    const time = view.snoozing && format(until(), { weekday: "short", hour: "numeric", minute: "2-digit" });
    return button({ part: "choice", "data-role": name, title: time, onclick }, say(name), h("small", { "aria-hidden": true }, time));
  });
  const mute = item.subject && !item.within && tool("mute", item.muted ? "unmute" : "mute", () => panel.mute(item));
  const more = () => panel.loadThread(item.within, item.subject);
  const older = item.unloaded && button({ part: "choice", "data-role": "more", onclick: more }, say("andMore", { count: item.unloaded }));
  const menu = tool("tools", "tools", () => panel.toggle(item, "hasTools"), { class: "menu", "aria-expanded": Boolean(view.hasTools) });
  const slot = panel.draw(item, view, () => content(false));
  const states = { urgent: panel.isUrgent(lead), thread: item.members, member: item.within, expanded: view.expanded };

  return h(
    "li",
    { part: ["item", status, ...Object.keys(states).filter((name) => states[name])].join(" "), "data-id": item.id, tabindex: -1 },
    status === "unread" && h("span", { part: "dot", role: "img", "aria-label": say("unread") }),
    slot ? [title(true), h("slot", { class: "custom", name: slot, onclick: (event) => panel.clickDrawing(event, item, lead) })] : content(true),
    menu,
    h("div", { part: "tools" }, mute, tools()),
    older && h("div", { class: "choices" }, older),
    view.snoozing && h("div", { class: "choices", role: "group", "aria-label": say("snooze") }, snoozes),
  );
}
