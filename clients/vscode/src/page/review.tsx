/** A review in full. */

import { useState } from "preact/hooks";
import type { CheckResult, CriterionVerdict, Finding, Review, ReviewEvidence } from "../protocol";
import { commandOf, counted } from "../format";
import { KINDS, type Look, lookOfReview } from "../looks";
import { act, call, useRequest, useQuery, type PageData } from "./host";
import {
  Ago,
  Banner,
  Button,
  RefusalMessage,
  duration,
  Icon,
  Mark,
  Pill,
  Section,
} from "./components";
import { usageOf, useNow } from "./components";
import { ProofDetails, ProofLine, tells } from "./proof";

const CRITERIA: Record<CriterionVerdict["status"], Look> = {
  satisfied: { label: "Satisfied", icon: "check", tone: "good" },
  failed: { label: "Failed", icon: "close", tone: "bad" },
  unverified: { label: "Unverified", icon: "question", tone: "quiet" },
};

const CHECKS: Record<CheckResult["status"], Look> = {
  passed: { label: "Passed", icon: "check", tone: "good" },
  failed: { label: "Failed", icon: "close", tone: "bad" },
  timedOut: { label: "Timed out", icon: "watch", tone: "bad" },
  cannotStart: { label: "Could not start", icon: "warning", tone: "waiting" },
  notNeeded: { label: "Not needed", icon: "dash", tone: "quiet" },
};

const NEXT: Record<Review["kind"], string> = {
  planning: "planning goes on; this only advises",
  progress: "the work goes on, unless it has lost its way",
  plan: "if it passes, you approve it; if not, the agent plans again",
  node: "if it passes, the work moves on; if not, the agent gets the findings",
  completion: "if it passes, the task is complete; if not, the agent gets the findings",
};

export function Running({ review, currentActivity }: { review: Review; currentActivity?: string }) {
  const now = useNow(1000);
  const since = (at: string) => (now - Date.parse(at)) / 1000;
  const kind = review.taskId ? KINDS[review.kind] : "Review";
  return (
    <Banner
      look={{ label: `${kind} under way`, icon: "loading codicon-modifier-spin", tone: "busy" }}
    >
      {currentActivity && <p>{currentActivity}</p>}
      <p class="meta">
        <span>{duration(since(review.startedAt))} so far</span>
        {review.deadline && <span>deadline in {duration(-since(review.deadline))}</span>}
        {review.taskId && <span>Next: {NEXT[review.kind]}</span>}
      </p>
    </Banner>
  );
}

export function ReviewPage({ pageData, id }: { pageData: PageData; id: string }) {
  const [review, refusal] = useQuery(pageData.version(`review:${id}`), () =>
    call("review/get", { reviewId: id }),
  );
  const request = useRequest();
  return (
    <main>
      <header class="row">
        <h1>Review of the working tree</h1>
        <span class="grow">{review && <Pill look={lookOfReview(review)} />}</span>
        {review?.state === "running" && (
          <Button onClick={request.on(() => call("review/cancel", { reviewId: id }))}>Stop</Button>
        )}
      </header>
      <RefusalMessage refusal={request.refusal ?? refusal} />
      {review?.state === "running" && <Running review={review} />}
      {review && <Details review={review} />}
    </main>
  );
}

interface FoldedProps {
  review: Review;
  title: string;
  unfolded: boolean;
  /** What the page says already, and so is not said again. */
  said: string;
}

export function Folded({ review, title, unfolded, said }: FoldedProps) {
  const look = lookOfReview(review);
  return (
    <details class="review" open={unfolded}>
      <summary>
        <Icon name="chevron-right" />
        <Mark look={look} />
        <strong>{title}</strong>
        <span class="muted grow">
          {look.label}
          {review.acceptedAt && ", then accepted by you"}
        </span>
        <span class="muted">
          <Ago at={review.finishedAt ?? review.startedAt} />
        </span>
      </summary>
      <Details review={review} said={said} />
    </details>
  );
}

function Details({ review, said }: { review: Review; said?: string }) {
  const { id: reviewId, checks, criteria, changes, summary } = review;
  const findings = review.findings.toSorted((a, b) => Number(b.blocking) - Number(a.blocking));
  const isRepeated = findings.some(({ message }) => summary?.startsWith(message));
  // That nothing is known of work that was sent back goes without saying.
  const isNoise = review.proof?.level === "unknown" && review.verdict === "revise";
  const proof = review.state === "done" && !isNoise ? review.proof : undefined;
  const texts = [summary ?? "", said ?? "", ...findings.map(({ message }) => message)];
  return (
    <div class="details">
      {summary && !isRepeated && <p>{summary}</p>}
      {proof && !texts.some((text) => tells(text, proof)) && <ProofLine proof={proof} />}
      {findings.length > 0 && (
        <Section title="Findings">
          {findings.map((finding, index) => (
            <FindingItem key={index} review={review} finding={finding} />
          ))}
        </Section>
      )}
      {checks.length > 0 && (
        <Section title="Checks">
          {checks.map((result, index) => (
            <CheckItem key={index} result={result} />
          ))}
        </Section>
      )}
      {proof && <ProofDetails review={review} proof={proof} />}
      {criteria.length > 0 && (
        <Section title="Criteria">
          {criteria.map(({ id, text, status, reason, citations }) => (
            <div key={id} class="item">
              <Mark look={CRITERIA[status]} />
              <div>
                <p>{text}</p>
                <p class="muted">{reason}</p>
                {citations.map(({ evidence, quote }, index) => (
                  <button
                    key={index}
                    type="button"
                    class="citation"
                    title="Open the evidence"
                    onClick={() => act({ do: "evidence", reviewId, evidenceId: evidence, quote })}
                  >
                    <span>{evidence}</span> <q>{quote.trim()}</q>
                  </button>
                ))}
              </div>
            </div>
          ))}
        </Section>
      )}
      {review.stages.map(({ name, text }) => (
        <Section key={name} title={`The reviewer's own ${name}`}>
          <p>{text}</p>
        </Section>
      ))}
      {changes.length > 0 && <Changes review={review} />}
      {review.reviewer && <Evidence review={review} />}
      <p class="meta">
        {review.state === "done" && <span>{review.reviewer ?? "Checks only"}</span>}
        {review.usage && <span>{usageOf(review.usage)}</span>}
        {review.finishedAt && (
          <span>
            {duration((Date.parse(review.finishedAt) - Date.parse(review.startedAt)) / 1000)}
          </span>
        )}
        <span>{reviewId}</span>
      </p>
    </div>
  );
}

function FindingItem({ review, finding }: { review: Review; finding: Finding }) {
  const { id, path, line, blocking, waived, evidence, occurrences } = finding;
  const { id: reviewId, cwd } = review;
  const request = useRequest();
  // Where there is no place to look at, the evidence is the news.
  const [shown, setShown] = useState(blocking && !path && review.findings[0] === finding);
  const look: Look = blocking
    ? { label: "Blocking", icon: "error", tone: "bad" }
    : { label: "Note", icon: "info", tone: "quiet" };
  const link = (path: string, line?: number) => (
    <Button kind="link" onClick={() => act({ do: "file", cwd, path, line, reviewId })}>
      {line ? `${path}:${line}` : path}
    </Button>
  );
  return (
    <div class="item">
      <Mark look={look} />
      <div class="stack tight">
        <p>{finding.message}</p>
        {(path ?? id ?? evidence) && (
          <p class="meta">
            {path && link(path, line)}
            {waived && <span>{waived}</span>}
            {occurrences && (
              <Button kind="link" onClick={() => setShown(!shown)}>
                {shown ? "Hide them" : `Show all ${occurrences.length}`}
              </Button>
            )}
            {evidence && (
              <Button kind="link" onClick={() => setShown(!shown)}>
                {shown ? "Hide evidence" : "Show evidence"}
              </Button>
            )}
            {id && blocking && (
              <Button
                kind="link"
                onClick={request.on(() => call("review/accept", { reviewId, findingIds: [id] }))}
              >
                Accept this finding
              </Button>
            )}
          </p>
        )}
        {shown && evidence && <pre tabIndex={0}>{evidence}</pre>}
        {shown &&
          occurrences?.map((each, index) => (
            <p key={index} class="meta">
              {link(each.path, each.line)}
              <span>{each.message}</span>
            </p>
          ))}
        <RefusalMessage refusal={request.refusal} />
      </div>
    </div>
  );
}

function CheckItem({ result }: { result: CheckResult }) {
  const { tests, outputId } = result;
  const look = CHECKS[result.status];
  const counts = (["passed", "failed", "skipped"] as const).flatMap((name) =>
    tests?.[name] ? `${tests[name]} ${name}` : [],
  );
  return (
    <div class="item">
      <Mark look={look} />
      <p class="meta">
        <code>{commandOf(result.check)}</code>
        <span>{counts.join(", ") || look.label}</span>
        {result.tolerated && <span>tolerated</span>}
        <span>{result.reused ? "reused" : `${result.seconds.toFixed(1)} s`}</span>
        {outputId && (
          <Button kind="link" onClick={() => act({ do: "output", outputId })}>
            Output
          </Button>
        )}
      </p>
    </div>
  );
}

function Changes({ review: { id: reviewId, changes, changeCount } }: { review: Review }) {
  return (
    <Section title={counted(changeCount, "changed file")}>
      <p class="files">
        {changes.map(({ path, status }) => (
          <Button
            key={path}
            kind="link"
            icon={`diff-${status === "deleted" ? "removed" : status}`}
            onClick={() => act({ do: "diff", reviewId, path })}
          >
            {path}
          </Button>
        ))}
        {changeCount > changes.length && <span>and {changeCount - changes.length} more</span>}
      </p>
    </Section>
  );
}

function Evidence({ review: { id: reviewId } }: { review: Review }) {
  const request = useRequest();
  const [items, setItems] = useState<ReviewEvidence[]>();
  const read = async () => setItems((await call("review/evidence", { reviewId })).evidence);
  return (
    <p class="files">
      {items?.map(({ id, title }) => (
        <Button
          key={id}
          kind="link"
          onClick={() => act({ do: "evidence", reviewId, evidenceId: id })}
        >
          {`${id} ${title}`}
        </Button>
      )) ?? (
        <Button kind="link" onClick={request.on(read)}>
          All that the reviewer was shown
        </Button>
      )}
      <RefusalMessage refusal={request.refusal} />
    </p>
  );
}
