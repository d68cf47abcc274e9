import type { PreferencesGrid } from "messages-client";
import { forwardRef, useImperativeHandle } from "react";

import { type ElementProps, useElement } from "./element.js";

export interface MessagesPreferencesProps extends ElementProps {
  /** A change or an Undo that was made in it has been saved. */
  onChange?: (event: CustomEvent<{ grid: PreferencesGrid }>) => void;
}

export interface MessagesPreferencesHandle {
  readonly element: HTMLElement | null;
}

/** The grid of categories by channels, for a settings page. */
export const MessagesPreferences = /* @__PURE__ */ forwardRef<MessagesPreferencesHandle, MessagesPreferencesProps>(
  function MessagesPreferences({ strings, onChange, ...attributes }, ref) {
    const [preferences, element] = useElement("messages-preferences", {
      attributes,
      properties: { strings },
      listeners: { "messages-preferences-change": onChange },
    });
    useImperativeHandle(ref, () => ({
      get element() {
        return element.current;
      },
    }), [element]);
    return preferences;
  },
);
