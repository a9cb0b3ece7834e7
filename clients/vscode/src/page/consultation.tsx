/** The conversation with the supervisor. */

import { useEffect, useState } from "preact/hooks";
import type { Exchange } from "../protocol";
import { folderName } from "../format";
import { call, open, useRequest, useQuery, type PageData } from "./host";
import { Button, RefusalMessage, Field, Icon, Select } from "./components";

export function ConsultPage({ pageData }: { pageData: PageData }) {
  const [chosen, choose] = useState<string>();
  const cwd = chosen ?? pageData.folders[0];
  const options = pageData.folders.map((path) => [path, folderName(path)] as const);
  return (
    <main>
      <h1>Ask the supervisor</h1>
      {options.length > 1 && (
        <Select label="Project" value={cwd ?? ""} set={choose} options={options} />
      )}
      {cwd ? (
        <Consultation key={cwd} pageData={pageData} about={{ cwd }} />
      ) : (
        <p>Open a folder first.</p>
      )}
    </main>
  );
}

interface Props {
  pageData: PageData;
  about: { taskId?: string; cwd?: string };
}

export function Consultation({ pageData, about }: Props) {
  const request = useRequest();
  const [text, setText] = useState("");
  const [reads, setReads] = useState(0);
  const reread = () => setReads((count) => count + 1);
  const [exchanges = []] = useQuery(`${pageData.link} ${reads}`, async () =>
    (await call("consult/list", about)).exchanges.reverse(),
  );
  const running = exchanges.find(({ state }) => state === "running");
  useEffect(() => {
    if (running) call("consult/wait", { exchangeId: running.id }).then(reread, () => undefined);
  }, [running]);

  const ask = async () => {
    await call("consult/ask", { ...about, text });
    setText("");
    reread();
  };
  const apply = async ({ id }: Exchange) => {
    const task = await call("consult/apply", { exchangeId: id });
    reread();
    if (!about.taskId) open({ page: "task", id: task.id });
  };
  return (
    <div class="stack loose">
      {!exchanges.length && (
        <p class="muted">
          {about.taskId
            ? "Ask how the work stands, or why a review failed. The agent is not disturbed."
            : "Describe an idea, and get an objective that you can make a task of."}
        </p>
      )}
      <div class="stack loose" role="log">
        {exchanges.map((exchange) => (
          <div key={exchange.id} class="stack">
            <p class="question">{exchange.question}</p>
            <div class="item">
              {exchange.state === "running" ? (
                <Icon name="loading codicon-modifier-spin" />
              ) : exchange.state === "fault" ? (
                <Icon name="warning" tone="waiting" />
              ) : (
                <Icon name="milestone" />
              )}
              <p>{exchange.answer ?? `Asking ${exchange.reviewer}…`}</p>
            </div>
            {exchange.proposal && (
              <div class="stack inset">
                <h3>Proposed objective</h3>
                <p>{exchange.proposal.objective}</p>
                <ul>
                  {exchange.proposal.checklist.map((item) => (
                    <li key={item}>{item}</li>
                  ))}
                </ul>
                <div class="row">
                  <Button
                    disabled={!!exchange.appliedTo}
                    onClick={request.on(() => apply(exchange))}
                  >
                    {exchange.appliedTo
                      ? "Applied"
                      : about.taskId
                        ? "Apply to this task"
                        : "Create this task"}
                  </Button>
                  {about.taskId && !exchange.appliedTo && (
                    <span class="muted">It voids the approval and any pending verdict.</span>
                  )}
                </div>
              </div>
            )}
          </div>
        ))}
      </div>
      <form class="line" onSubmit={request.on(ask)}>
        <Field
          bare
          required
          rows={2}
          label="Your question"
          placeholder="Your question (Ctrl+Enter sends it)"
          value={text}
          set={setText}
        />
        <Button kind="primary" disabled={!!running}>
          Send
        </Button>
      </form>
      <RefusalMessage refusal={request.refusal} />
    </div>
  );
}
