/** The few components that every page is made of. */

import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Refusal } from "../messages";
import type { Node, Usage } from "../protocol";
import { counted } from "../format";
import { type Look, NODES, type Tone } from "../looks";
import { act } from "./host";

export interface Parent {
  children?: ComponentChildren;
}

export const Icon = ({ name, tone }: { name: string; tone?: Tone }) => (
  <span class={`codicon codicon-${name} ${tone ?? ""}`} aria-hidden="true" />
);

export const Mark = ({ look }: { look: Look }) => (
  <span class={`codicon codicon-${look.icon} ${look.tone}`} role="img" aria-label={look.label} />
);

export const Pill = ({ look }: { look: Look }) => (
  <span class={`pill ${look.tone}`} role="status">
    <Icon name={look.icon} />
    <span>{look.label}</span>
  </span>
);

interface ButtonProps extends Parent {
  kind?: "primary" | "secondary" | "link" | "tool";
  icon?: string;
  /** For a button with no text. */
  label?: string;
  disabled?: boolean;
  /** Absent: it submits its form. */
  onClick?: (event: Event) => void;
}

export const Button = ({ kind, icon, label, children, ...rest }: ButtonProps) => (
  <button
    type={rest.onClick ? "button" : "submit"}
    class={kind ?? "secondary"}
    title={label}
    aria-label={label}
    {...rest}
  >
    {icon && <Icon name={icon} />}
    {children && <span>{children}</span>}
  </button>
);

export const Banner = ({ look, children }: { look: Look } & Parent) => (
  <section class={`banner ${look.tone}`} aria-label={look.label}>
    <Icon name={look.icon} />
    <div class="stack">
      <h2>{look.label}</h2>
      {children}
    </div>
  </section>
);

export const Section = ({ title, children }: { title: string } & Parent) => (
  <section class="stack" aria-label={title}>
    <h3>{title}</h3>
    {children}
  </section>
);

export function RefusalMessage({ refusal }: { refusal?: Refusal }) {
  if (!refusal) return null;
  // Only the daemon knows which file counts: it may be above the folder, or the main checkout's.
  const path = refusal.reason === "untrusted" && /^\/.*\.waypost\.toml/.exec(refusal.message)?.[0];
  return (
    <div class="complaint" role="alert">
      <p>{refusal.message}</p>
      {path && (
        <Button kind="link" onClick={() => act({ do: "trust", path })}>
          Read the file, and trust it
        </Button>
      )}
    </div>
  );
}

interface FieldProps {
  label: string;
  value: string;
  set: (value: string) => void;
  hint?: string;
  placeholder?: string;
  /** Absent: one line. With rows, Ctrl+Enter submits. */
  rows?: number;
  kind?: "code" | "number";
  required?: boolean;
  /** The label is for screen readers only. */
  bare?: boolean;
}

export function Field({ label, set, hint, rows, kind, bare, ...rest }: FieldProps) {
  const shared = {
    ...rest,
    class: kind,
    "aria-label": label,
    onInput: ({ currentTarget }: { currentTarget: { value: string } }) => set(currentTarget.value),
  };
  return (
    <label class="field">
      {!bare && <span class="name">{label}</span>}
      {rows ? (
        <textarea
          {...shared}
          rows={rows}
          onKeyDown={({ key, ctrlKey, metaKey, currentTarget }) => {
            if (key === "Enter" && (ctrlKey || metaKey)) currentTarget.form?.requestSubmit();
          }}
        />
      ) : (
        <input {...shared} type={kind === "number" ? kind : "text"} min={0} step="any" />
      )}
      {hint && <span class="muted">{hint}</span>}
    </label>
  );
}

interface OptionProps extends Parent {
  /** Present: one of a group. */
  group?: string;
  on: boolean;
  set: (on: boolean) => void;
  hint?: string;
}

export const Option = ({ group, on, set, hint, children }: OptionProps) => (
  <label class="option">
    <input
      type={group ? "radio" : "checkbox"}
      name={group}
      checked={on}
      onChange={({ currentTarget }) => set(currentTarget.checked)}
    />
    <span>
      {children} {hint && <span class="muted">{hint}</span>}
    </span>
  </label>
);

interface SelectProps {
  label: string;
  value: string;
  set: (value: string) => void;
  options: (readonly [value: string, text: string])[];
}

export const Select = ({ label, value, set, options }: SelectProps) => (
  <label class="field">
    <span class="name">{label}</span>
    <select aria-label={label} value={value} onChange={(event) => set(event.currentTarget.value)}>
      {options.map(([each, text]) => (
        <option key={each} value={each}>
          {text}
        </option>
      ))}
    </select>
  </label>
);

/** One mark for each step. They differ in shape as well as in colour. */
export function Marks({ nodes }: { nodes: Node[] }) {
  const passed = nodes.filter((node) => node.state === "passed").length;
  return (
    <span
      class={`marks ${nodes.length > 12 ? "dense" : ""}`}
      role="img"
      aria-label={`${passed} of ${counted(nodes.length, "step")} passed`}
    >
      {nodes.map(({ id, title, state }) => (
        <span key={id} title={`${title}: ${NODES[state].label}`}>
          <Icon name={NODES[state].icon} tone={NODES[state].tone} />
        </span>
      ))}
    </span>
  );
}

export function useNow(everyMs: number): number {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick(Date.now()), everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
  return Date.now();
}

export function duration(seconds: number): string {
  const whole = Math.max(0, Math.round(seconds));
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min${whole % 60 ? ` ${whole % 60} s` : ""}`;
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
}

export function Ago({ at }: { at: string }) {
  const minutes = Math.floor((useNow(30_000) - Date.parse(at)) / 60_000);
  const hours = Math.floor(minutes / 60);
  const days = counted(Math.floor(hours / 24), "day");
  const span = hours < 1 ? `${minutes} min` : hours < 24 ? `${hours} h` : days;
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {minutes < 1 ? "just now" : `${span} ago`}
    </time>
  );
}

export const dollars = (amount: number) => `$${amount.toFixed(amount && amount < 0.1 ? 4 : 2)}`;

export function usageOf({ inputTokens, outputTokens, costUsd }: Usage): string {
  const known = inputTokens !== undefined && outputTokens !== undefined;
  const tokens = known ? counted(inputTokens + outputTokens, "token") : "tokens unknown";
  return `${tokens}, ${costUsd === undefined ? "cost unknown" : dollars(costUsd)}`;
}

export const linesOf = (text: string) => text.split("\n").flatMap((line) => line.trim() || []);
export const numberOf = (text: string) => (text.trim() ? Number(text) : undefined);
