/** A task's page: its heading, graph and tabs. */

import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Route } from "../messages";
import type { Review, Task } from "../protocol";
import { headline, passedSteps, sessionName } from "../format";
import { KINDS, lookOf } from "../looks";
import { offers, proofOf, standingOf, type TaskCommand } from "../standing";
import { Banners } from "./banners";
import { Consultation } from "./consultation";
import { Graph } from "./graph";
import { act, call, open, useQuery, type PageData } from "./host";
import { draw } from "./graph-layout";
import { Log, Output } from "./logs";
import { Button, RefusalMessage, Icon, Marks, Pill } from "./components";
import { type TaskHistory, useTaskHistory } from "./task-history";
import { ProofLine } from "./proof";
import { Folded, Running } from "./review";
import { Step } from "./step";
import { TaskSidebar } from "./task-sidebar";

type TaskRoute = Extract<Route, { page: "task" }>;

const TABS = ["Step", "Reviews", "Ask", "Output", "Log"] as const;
type Tab = (typeof TABS)[number];

const HEADER_BUTTONS: [TaskCommand, string, string][] = [
  ["run", "play", "Run…"],
  ["resume", "debug-continue", "Resume"],
  ["pause", "debug-pause", "Pause"],
  ["dequeue", "close", "Unqueue"],
  ["land", "git-merge", "Land"],
  ["openPullRequest", "git-pull-request", "Pull request"],
];
/** The graph's own padding and border, and a scroll bar. */
const FRAME = 44;

export function TaskPage({ pageData, route }: { pageData: PageData; route: TaskRoute }) {
  const { id } = route;
  const listed = pageData.tasks.find((task) => task.id === id);
  // A task of another project, or from long ago, is in no list.
  const [read, refusal] = useQuery(listed ? "" : pageData.version(`task:${id}`), async () =>
    listed ? undefined : call("task/get", { taskId: id }),
  );
  const task = listed ?? read;
  if (task) return <TaskDetails pageData={pageData} route={route} task={task} />;
  return <main>{pageData.link === "connected" && <RefusalMessage refusal={refusal} />}</main>;
}

function TaskDetails({
  pageData,
  route,
  task,
}: {
  pageData: PageData;
  route: TaskRoute;
  task: Task;
}) {
  const record = useTaskHistory(pageData, task.id);
  const [chosen, choose] = useState<string>();
  const [tab, setTab] = useState<Tab>("Step");
  useEffect(() => {
    choose(route.nodeId);
    setTab(route.reviewId && !route.nodeId ? "Reviews" : "Step");
  }, [route]);

  const [body, width] = useWidth();
  const shape = JSON.stringify(task.nodes.map(({ id, dependsOn }) => [id, dependsOn]));
  const drawing = useMemo(
    () =>
      task.planned && task.nodes.length && width ? draw(task.nodes, width - FRAME) : undefined,
    [shape, width],
  );
  // Until a person picks a step, the page follows the work.
  const node =
    task.nodes.find(({ id }) => id === chosen) ??
    task.nodes.find(({ state }) => state !== "passed" && state !== "pending") ??
    task.nodes.find(({ state }) => state === "pending") ??
    task.nodes.at(-1);
  const select = (id: string) => {
    choose(id);
    setTab("Step");
  };

  return (
    <main class="wide">
      <Heading pageData={pageData} task={task} />
      <Banners task={task} />
      <div ref={body} class={`task ${drawing?.upright ? "upright" : ""}`}>
        {drawing && <Graph task={task} drawing={drawing} selected={node?.id} select={select} />}
        <div class="panes">
          <div class="stack loose">
            <Tabs tab={tab} setTab={setTab} task={task} reviews={record.reviews.length} />
            <div role="tabpanel" aria-label={tab}>
              {tab === "Step" &&
                (node ? (
                  <Step
                    key={node.id}
                    task={task}
                    node={node}
                    reviews={record.reviews}
                    reviewId={node.id === route.nodeId ? route.reviewId : undefined}
                  />
                ) : (
                  <p class="muted">
                    There is no plan yet. Its steps appear here once the agent submits it.
                  </p>
                ))}
              {tab === "Reviews" && (
                <Reviews task={task} record={record} reviewId={route.reviewId} />
              )}
              <div hidden={tab !== "Ask"}>
                <Consultation pageData={pageData} about={{ taskId: task.id }} />
              </div>
              {tab === "Output" && <Output pageData={pageData} taskId={task.id} />}
              {tab === "Log" && <Log record={record} />}
            </div>
          </div>
          <TaskSidebar task={task} />
        </div>
      </div>
      {/* At the foot, so that nothing moves under a reader each time a review starts. */}
      <footer class="stack">
        {record.reviews
          .filter((review) => review.state === "running")
          .map((review) => (
            <Running
              key={review.id}
              review={review}
              currentActivity={
                record.events.findLast(({ data }) => data.reviewId === review.id)?.summary
              }
            />
          ))}
      </footer>
    </main>
  );
}

function useWidth() {
  const element = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    // In steps, so that dragging an edge does not lay the graph out for every pixel.
    const measure = () =>
      setWidth((last) => 20 * Math.floor((element.current?.clientWidth ?? 0) / 20) || last);
    const observer = new ResizeObserver(measure);
    if (element.current) observer.observe(element.current);
    measure();
    return () => observer.disconnect();
  }, []);
  return [element, width] as const;
}

function Heading({ pageData, task }: { pageData: PageData; task: Task }) {
  const control = (control: TaskCommand) => () => act({ do: "control", control, taskId: task.id });
  const title = headline(task.objective, 140);
  const session = pageData.sessions.find(({ id }) => id === task.sessionId);
  const look = lookOf(task);
  const proof = proofOf(task);
  const activity =
    task.state !== "reviewing" && look.tone === "busy" && pageData.activity[`task:${task.id}`];
  return (
    <header class="stack">
      <div class="row">
        <h1 class="grow">{title}</h1>
        {HEADER_BUTTONS.filter(
          ([name]) => offers(task, name) && !(name === "resume" && task.pause),
        ).map(([name, icon, text]) => (
          <Button
            key={name}
            kind={name === "run" ? "primary" : "secondary"}
            icon={icon}
            onClick={control(name)}
          >
            {text}
          </Button>
        ))}
        <span role="toolbar" aria-label="Task">
          {offers(task, "tell") && (
            <Button
              kind="tool"
              icon="comment"
              label="Tell it something"
              onClick={control("tell")}
            />
          )}
          <Button kind="tool" icon="markdown" label="Open the report" onClick={control("report")} />
          {offers(task, "cancel") && (
            <Button
              kind="tool"
              icon="circle-slash"
              label="Cancel the task"
              onClick={control("cancel")}
            />
          )}
        </span>
      </div>
      {title !== task.objective && <p class="objective">{task.objective}</p>}
      <p class="meta">
        <Pill look={look} />
        {passedSteps(task) && <span>{passedSteps(task)} steps</span>}
        {task.branch && (
          <span>
            <Icon name="git-branch" /> {task.branch}
          </span>
        )}
        {task.landing?.url && <span>{task.landing.url}</span>}
        {task.run?.agent && <span>{task.run.agent}</span>}
        {session && (
          <Button kind="link" onClick={() => open({ page: "session", id: session.id })}>
            {sessionName(session)}
          </Button>
        )}
        {task.acceptance?.by === "human" && <span>accepted by you</span>}
        {!task.branch && <span>task {task.id}</span>}
        {activity && <span>{headline(activity, 80)}</span>}
      </p>
      {proof && <ProofLine proof={proof} />}
      {proof && proof.level !== "proven" && task.noTestReason && (
        <p class="muted">No test, the agent says: {task.noTestReason}</p>
      )}
      {task.nodes.length > 12 && <Marks nodes={task.nodes} />}
    </header>
  );
}

interface TabsProps {
  tab: Tab;
  setTab: (tab: Tab) => void;
  task: Task;
  reviews: number;
}

function Tabs({ tab, setTab, task, reviews }: TabsProps) {
  const tabs = TABS.filter((name) => name !== "Output" || task.run);
  const onArrowKey = ({ key, currentTarget }: KeyboardEvent & { currentTarget: HTMLElement }) => {
    const by = key === "ArrowRight" ? 1 : key === "ArrowLeft" ? tabs.length - 1 : 0;
    const index = (tabs.indexOf(tab) + by) % tabs.length;
    if (!by) return;
    setTab(tabs[index] ?? tab);
    currentTarget.querySelectorAll("button")[index]?.focus();
  };
  return (
    <div role="tablist" onKeyDown={onArrowKey}>
      {tabs.map((name) => (
        <button
          key={name}
          type="button"
          role="tab"
          aria-selected={name === tab}
          tabIndex={name === tab ? 0 : -1}
          onClick={() => setTab(name)}
        >
          {name === "Step" && !task.planned ? "Work" : name}
          {name === "Reviews" && reviews > 0 && <span class="count">{reviews}</span>}
        </button>
      ))}
    </div>
  );
}

function Reviews({
  task,
  record,
  reviewId,
}: {
  task: Task;
  record: TaskHistory;
  reviewId?: string;
}) {
  const title = ({ kind, nodeId, attempt }: Review) => {
    const step = task.planned
      ? (task.nodes.find(({ id }) => id === nodeId)?.title ?? nodeId)
      : "The work";
    return nodeId ? `${headline(step ?? "", 60)}, attempt ${attempt ?? 1}` : KINDS[kind];
  };
  if (!record.reviews.length) return <p class="muted">Nothing has been reviewed yet.</p>;
  return (
    <div>
      {record.reviews.map((review, index) => (
        <Folded
          key={review.id}
          review={review}
          title={title(review)}
          said={standingOf(task).detail}
          unfolded={reviewId ? review.id === reviewId : !index}
        />
      ))}
    </div>
  );
}
