/** Works out where a plan's steps and edges go. */

import { graphlib, layout } from "@dagrejs/dagre";
import type { Node } from "../protocol";

export interface Point {
  x: number;
  y: number;
}

export interface Drawing {
  width: number;
  height: number;
  box: { width: number; height: number };
  /** Top left corners. */
  places: Map<string, Point>;
  edges: { from: string; to: string; path: string }[];
  /** One line to a node. */
  compact: boolean;
  /** It is narrow enough to stand beside the details. */
  upright: boolean;
}

const MAX_ROOMY = 12;
/** Beyond this, laying out takes seconds, and the picture says nothing. The steps are listed. */
const MAX_DRAWN = 300;
const MARGIN = 4;
const ROOMY = { width: 216, height: 52 };
const COMPACT = { width: 250, height: 28 };
const NARROWEST = 128;

/** Left to right if that fits in `room`, and else downwards, with nodes as wide as will fit. */
export function draw(nodes: Node[], room: number): Drawing {
  if (nodes.length > MAX_DRAWN) return list(nodes);
  const compact = nodes.length > MAX_ROOMY;
  const box = compact ? COMPACT : ROOMY;
  const across = arrange(nodes, box, "LR", compact);
  if (across.width <= room) return across;
  const down = arrange(nodes, box, "TB", compact);
  if (down.width <= room) return { ...down, upright: down.width <= 0.45 * room };
  const width = Math.max(NARROWEST, Math.floor((box.width * room) / down.width) - 6);
  return arrange(nodes, { ...box, width }, "TB", compact);
}

function arrange(nodes: Node[], box: Drawing["box"], way: "LR" | "TB", compact: boolean): Drawing {
  const graph = new graphlib.Graph();
  const ranksep = way === "LR" ? 44 : compact ? 20 : 28;
  graph.setGraph({
    rankdir: way,
    ranksep,
    nodesep: 12,
    edgesep: 6,
    marginx: MARGIN,
    marginy: MARGIN,
  });
  // By position, since the library keeps nodes in objects and a step may be called `constructor`.
  const keys = new Map(nodes.map(({ id }, index) => [id, `n${index}`]));
  const key = (id: string) => keys.get(id) ?? "";
  const links = nodes.flatMap(({ id, dependsOn }) => dependsOn.map((from) => ({ from, to: id })));
  for (const { id } of nodes) graph.setNode(key(id), { ...box });
  for (const { from, to } of links) graph.setEdge(key(from), key(to), {});
  layout(graph);

  const centre = (id: string) => graph.node(key(id)) as Point;
  const shifted = ({ x, y }: Point, by: number): Point =>
    way === "LR" ? { x: x + (by * box.width) / 2, y } : { x, y: y + (by * box.height) / 2 };
  const edges = links.map(({ from, to }) => {
    // Every second point lies in a rank that the edge passes through, between that rank's nodes.
    const { points } = graph.edge(key(from), key(to)) as { points: Point[] };
    const passes = points.slice(1, -1).filter((_, index) => index % 2);
    const through = passes.flatMap((point) => [shifted(point, -1), shifted(point, 1)]);
    return {
      from,
      to,
      path: curve([shifted(centre(from), 1), ...through, shifted(centre(to), -1)], way),
    };
  });
  const corner = ({ x, y }: Point) => ({ x: x - box.width / 2, y: y - box.height / 2 });
  const { width, height } = graph.graph() as { width: number; height: number };
  const places = new Map(nodes.map(({ id }) => [id, corner(centre(id))]));
  return { width, height, box, places, edges, compact, upright: false };
}

function curve(points: Point[], way: "LR" | "TB"): string {
  return points
    .map((b, index) => {
      const a = points[index - 1];
      if (!a) return `M${b.x},${b.y}`;
      const [x, y] = [(a.x + b.x) / 2, (a.y + b.y) / 2];
      const pull = way === "LR" ? `${x},${a.y} ${x},${b.y}` : `${a.x},${y} ${b.x},${y}`;
      return `C${pull} ${b.x},${b.y}`;
    })
    .join("");
}

function list(nodes: Node[]): Drawing {
  const pitch = COMPACT.height + MARGIN;
  return {
    width: COMPACT.width + 2 * MARGIN,
    height: nodes.length * pitch + MARGIN,
    box: COMPACT,
    places: new Map(nodes.map(({ id }, index) => [id, { x: MARGIN, y: MARGIN + index * pitch }])),
    edges: [],
    compact: true,
    upright: true,
  };
}

const HEADINGS: Partial<Record<string, Point>> = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
};

/** The node that a key leads to: the nearest that lies that way. */
export function neighbour({ places }: Drawing, from: string, key: string): string | undefined {
  if (key === "Home" || key === "End") return [...places.keys()].at(key === "Home" ? 0 : -1);
  const [heading, start] = [HEADINGS[key], places.get(from)];
  if (!heading || !start) return undefined;
  const ahead = [...places].flatMap(([id, { x, y }]) => {
    const along = (x - start.x) * heading.x + (y - start.y) * heading.y;
    const aside = Math.abs((x - start.x) * heading.y + (y - start.y) * heading.x);
    // The nearest row or column comes first, so that no node is out of reach.
    return along > 1 ? { id, cost: heading.y ? along * 1000 + aside : along + aside * 1000 } : [];
  });
  return ahead.sort((a, b) => a.cost - b.cost)[0]?.id;
}
