/** Draws a plan's steps as a graph. */

import { useLayoutEffect, useRef } from "preact/hooks";
import type { Node, Task } from "../protocol";
import { NODES } from "../looks";
import { type Drawing, neighbour } from "./graph-layout";
import { Icon } from "./components";

interface Props {
  task: Task;
  drawing: Drawing;
  selected?: string;
  select: (id: string) => void;
}

const isReopened = (node: Node) => node.state === "pending" && node.attempt > 1;

export function Graph({ task, drawing, selected, select }: Props) {
  const { width, height, box, places, edges, compact } = drawing;
  const frame = useRef<HTMLDivElement>(null);
  const isUnapproved = task.state === "awaitingApproval" || !task.planPassed;
  const passed = new Set(task.nodes.filter((node) => node.state === "passed").map(({ id }) => id));

  // Only the graph scrolls to the step: the page stays where its reader put it.
  useLayoutEffect(() => {
    const [view, place] = [frame.current, places.get(selected ?? "")];
    if (!view || !place) return;
    const [top, left] = [place.y - view.scrollTop, place.x - view.scrollLeft];
    if (top < 0 || top + 2 * box.height > view.clientHeight) {
      view.scrollTop = place.y - view.clientHeight / 2;
    }
    if (left < 0 || left + box.width > view.clientWidth) {
      view.scrollLeft = place.x - view.clientWidth / 2;
    }
    if (view.contains(document.activeElement)) {
      view.querySelector<HTMLElement>("[aria-selected=true]")?.focus();
    }
  }, [selected, drawing]);

  const steer = (event: KeyboardEvent) => {
    const next = neighbour(drawing, selected ?? "", event.key);
    if (!next) return;
    event.preventDefault();
    select(next);
  };

  return (
    <figure class={`graph ${isUnapproved ? "unapproved" : ""}`}>
      {isUnapproved && (
        <figcaption>
          <Icon name="unverified" tone="waiting" /> Not approved yet
        </figcaption>
      )}
      <div class="frame" ref={frame}>
        <div
          class="canvas"
          style={{ width, height }}
          role="listbox"
          aria-label="Steps"
          onKeyDown={steer}
        >
          <svg width={width} height={height} aria-hidden="true">
            <marker
              id="tip"
              viewBox="0 0 6 6"
              refX="6"
              refY="3"
              markerWidth="5"
              markerHeight="5"
              orient="auto"
            >
              <path d="M0,0L6,3L0,6z" />
            </marker>
            {edges.map(({ from, to, path }) => (
              <path
                key={`${from} ${to}`}
                d={path}
                marker-end="url(#tip)"
                class={`edge ${passed.has(from) ? "open" : ""} ${[from, to].includes(selected ?? "") ? "near" : ""}`}
              />
            ))}
          </svg>
          {task.nodes.map((node) => {
            const look = NODES[node.state];
            const place = places.get(node.id);
            const isAffected = task.repair?.affected.includes(node.id);
            const state = isAffected ? "Would reopen" : isReopened(node) ? "Reopened" : look.label;
            const icon = isAffected ? "tools" : isReopened(node) ? "debug-restart" : look.icon;
            return (
              <div
                key={node.id}
                role="option"
                aria-selected={node.id === selected}
                aria-label={`${node.title}, ${state}, attempt ${node.attempt}`}
                title={`${node.title}\n${state}`}
                tabIndex={node.id === selected ? 0 : -1}
                class={`node ${isAffected ? "waiting" : look.tone}`}
                style={{ ...box, left: place?.x, top: place?.y }}
                onClick={() => select(node.id)}
              >
                <Icon name={icon} />
                <span class="words">
                  <span>{node.title}</span>
                  {!compact && (
                    <span class="muted">
                      {[state, node.attempt > 1 && `attempt ${node.attempt}`, node.worker]
                        .filter(Boolean)
                        .join(" · ")}
                    </span>
                  )}
                </span>
                {compact && node.attempt > 1 && <span class="count">×{node.attempt}</span>}
              </div>
            );
          })}
        </div>
      </div>
    </figure>
  );
}
