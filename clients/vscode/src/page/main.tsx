/** Starts a webview, and shows the page that its route names. */

import "@vscode/codicons/dist/codicon.css";
import "./base.css";
import "./pages.css";
import "./graph.css";
import { render } from "preact";
import { useErrorBoundary } from "preact/hooks";
import type { Route } from "../messages";
import { Board } from "./board";
import { ConsultPage } from "./consultation";
import { useHost, type PageData } from "./host";
import { NewTask } from "./new-task";
import { Icon } from "./components";
import { ReviewPage } from "./review";
import { SessionPage } from "./session";
import { TaskPage } from "./task";

function Page({ route, pageData }: { route: Route; pageData: PageData }) {
  switch (route.page) {
    case "board":
      return <Board pageData={pageData} />;
    case "new":
      return <NewTask pageData={pageData} />;
    case "consult":
      return <ConsultPage pageData={pageData} />;
    case "task":
      return <TaskPage pageData={pageData} route={route} />;
    case "review":
      return <ReviewPage pageData={pageData} id={route.id} />;
    case "session":
      return <SessionPage pageData={pageData} id={route.id} />;
  }
}

function App() {
  const [route, pageData] = useHost();
  const [fault] = useErrorBoundary((error) => console.error(error)) as [unknown, unknown];
  if (fault) {
    const advice = "The extension and the waypost program may be of different versions.";
    return <main role="alert">This page could not be drawn. {advice}</main>;
  }
  if (!route || !pageData) return null;
  return (
    <>
      {pageData.link !== "connected" && (
        <p class="offline" role="status">
          <Icon name="debug-disconnect" /> Not connected to Waypost. This page may be out of date.
        </p>
      )}
      <Page route={route} pageData={pageData} />
    </>
  );
}

render(<App />, document.body);
