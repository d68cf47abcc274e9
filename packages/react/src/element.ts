// What the two components share. React 18 gives a custom element neither properties nor listeners, so effects do.
import type { CSSProperties, ReactElement, ReactNode, RefObject } from "react";
import { createElement, useEffect, useLayoutEffect, useRef } from "react";

import { useConnection } from "./provider.js";
import { defineElements } from "./script.js";

// React 18 warns of a layout effect on a server, where no effect runs anyway.
const useBrowserLayoutEffect = typeof document === "undefined" ? useEffect : useLayoutEffect;

export interface ElementProps {
  id?: string;
  className?: string;
  style?: CSSProperties & Partial<Record<`--${string}`, string | number>>;
  /** Replacements for the element's words, by name. */
  strings?: Readonly<Record<string, string>>;
}

interface Options {
  attributes: Omit<ElementProps, "strings">;
  /** They are set at every render. The elements compare them by value. */
  properties: object;
  listeners: Record<string, ((event: never) => void) | undefined>;
  children?: ReactNode;
}

export function useElement<E extends HTMLElement>(tag: string, options: Options): [ReactElement, RefObject<E | null>] {
  const { key, server, language, store } = useConnection();
  const ref = useRef<E>(null);

  useBrowserLayoutEffect(() => defineElements(server, language), [server, language]);

  useBrowserLayoutEffect(() => {
    const [element, listening] = [ref.current!, new AbortController()];
    for (const [name, listener] of Object.entries(options.listeners)) {
      if (listener) element.addEventListener(name, listener as EventListener, { signal: listening.signal });
    }
    Object.assign(element, { store }, options.properties);
    return () => listening.abort();
  });

  const { className, ...attributes } = options.attributes;
  // With the key, another person gets another element, in the same commit.
  return [createElement(tag, { ...attributes, key, ref, class: className, lang: language }, options.children), ref];
}
