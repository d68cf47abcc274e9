// One item or thread of the list. `data-role` names each control, so that focus can return to it when the row is rebuilt.
import { statusOf } from "messages-client";

import { avatar } from "./avatar.js";
import { bodyOf, filesOf } from "./body.js";
import { button, h, icon } from "./dom.js";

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
  const format = (instant, style) => new Date(instant).toLocaleString(panel.language, style);
  const writtenAs = (content) => ({ lang: content?.language, dir: content?.direction ?? "auto" });
  const text = (className, value, content) => value && h("p", { class: className, ...writtenAs(content) }, value);
  const link = (role, url, label, detail, content) => {
    const follow = (event) => event.button > 1 || panel.activate(event, { item: item.latest ?? item, url, ...detail });
    return h("a", { href: url, ...(label ? writtenAs(content) : { rel: "noreferrer" }), "data-role": role, onclick: follow, onauxclick: follow }, label);
  };
  const tool = (role, name, onclick, more) =>
    button({ class: "tool", "data-role": role, title: say(name), "aria-label": say(name), onclick, ...more }, icon(name));
  const change = (patch, undoable) => () => panel.change(item, patch, undoable);

  const message = (content, role, detail) => [
    ...bodyOf(content, (name, url) => link(role + name, url, null, detail), panel),
    filesOf(content, item, panel),
  ];
  const signed = (actors, words, total) =>
    h("div", { class: "actors" }, actors.map(avatar), h("p", { class: "byline" }, h("bdi", {}, words), total));
  const resolved = (content) => content.resolved && text("resolved", content.resolved.title ?? say("resolved"), content.resolved);

  function title() {
    const words = h("span", {}, item.title, (item.entries || item.members) && icon("chevron"));
    if (item.url && !item.entries && !item.members) return link("title", item.url, words, {}, item);
    const onclick = (event) => (item.members ? panel.expandThread(item) : panel.expand(event, item));
    return button({ ...writtenAs(item), "data-role": "title", "aria-expanded": Boolean(view.expanded), onclick }, words);
  }

  function entries() {
    if (!view.expanded) {
      const titles = item.entries.flatMap((entry) => [" · ", h("bdi", writtenAs(entry), entry.title)]);
      return titles.length > 0 && text("body titles", titles.slice(1), item);
    }
    const listed = item.entries.map((entry, place) => [
      entry.actor && signed([entry.actor], entry.actor.name),
      entry.url ? link(`entry${place}`, entry.url, entry.title, { entry }, entry) : text("entry", entry.title, entry),
      ...message(entry, `entry${place}`, { entry }),
      resolved(entry),
    ]);
    if (item.more) listed.push([link("more", panel.own(item.more_url), say("andMore", { count: item.more }))]);
    if (item.spilled) {
      const when = new Date(item.spilled.send_at).toLocaleString(panel.language, { dateStyle: "medium", timeStyle: "short" });
      listed.push([link("spilled", panel.own(item.spilled.url), say("spilled", { count: item.spilled.total, when }))]);
    }
    return h("ul", { class: "entries" }, listed.map((parts) => h("li", {}, parts)));
  }

  function byline() {
    const actors = item.members ? item.actors : item.actor ? [item.actor] : [];
    const [first, second, third] = actors.map(({ name }) => name);
    const last = item.actor_count > 3 ? say("others", { count: item.actor_count - 2 }) : third;
    const words = second ? say(last ? "threeActors" : "twoActors", { first, second, third: last }) : first;
    const total = item.members && h("span", { class: "count", title: say("inThread", item) }, String(item.count));
    return (words || total) && signed(actors, words, total);
  }

  function facts() {
    const label = item.entries ? say("summary") : panel.label(item.type);
    const exact = format(item.created_at, { dateStyle: "long", timeStyle: "short" });
    const soon = { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" };
    return [
      panel.isUrgent(item) && h("span", { class: "urgent" }, say("urgent")),
      item.muted && h("span", {}, say("muted")),
      item.revised_at && h("span", {}, say("edited")),
      label && !item.within && h("span", { class: "label", dir: "auto" }, label),
      status === "snoozed"
        ? h("span", {}, say("snoozedUntil", { time: format(item.snoozed_until, soon) }))
        : h("time", { datetime: item.created_at, title: exact }),
    ];
  }

  function tools() {
    if (status === "archived") return tool("archive", "unarchive", change({ archived: false }));
    if (status === "snoozed") return tool("snooze", "unsnooze", change({ snoozed_until: null }));
    return [
      tool("read", item.read_at ? "markUnread" : "markRead", change({ read: !item.read_at })),
      tool("snooze", "snooze", () => panel.toggle(item, "snoozing"), { "aria-expanded": Boolean(view.snoozing) }),
      tool("archive", "archive", change({ archived: true }, ["archived", { archived: false }])),
    ];
  }

  const snoozes = Object.entries(SNOOZES).map(([name, end]) => {
    const until = () => end(panel.firstWorkingDay);
    const onclick = () =>
      panel.change(item, { snoozed_until: new Date(until()).toISOString() }, ["snoozed", { snoozed_until: null }]);
    const time = view.snoozing && format(until(), { weekday: "short", hour: "numeric", minute: "2-digit" });
    return button({ "data-role": name, title: time, onclick }, say(name), h("small", { "aria-hidden": true }, time));
  });
  const mute = item.subject && !item.within && tool("mute", item.muted ? "unmute" : "mute", () => panel.mute(item));
  const more = () => panel.loadThread(item.within, item.subject);
  const older = item.unloaded && button({ "data-role": "more", onclick: more }, say("andMore", { count: item.unloaded }));
  // An open thread's latest item has a row of its own.
  const isHeading = item.members && view.expanded;
  const actions = (isHeading ? [] : item.actions).map((action, place) => link(`action${place}`, action.url, action.label, { action }, item));

  return h(
    "li",
    { class: `item ${status}${view.expanded ? " expanded" : ""}${item.within ? " member" : ""}`, part: "item", "data-id": item.id, tabindex: -1 },
    status === "unread" && h("span", { class: "dot", role: "img", "aria-label": say("unread") }),
    byline(),
    h("div", { class: "title" }, title()),
    item.entries ? entries() : !isHeading && message(item, "", {}),
    resolved(item),
    actions.length && h("div", { class: "choices actions" }, actions),
    h("div", { class: "meta" }, h("div", { class: "facts" }, facts()), h("div", { class: "tools" }, mute, tools())),
    older && h("div", { class: "choices" }, older),
    view.snoozing && h("div", { class: "choices", role: "group", "aria-label": say("snooze") }, snoozes),
  );
}
