import "@vscode/codicons/dist/codicon.css";
import "./base.css";
import "./pages.css";
import "./graph.css";
import { render } from "preact";
import { useErrorBoundary } from "preact/hooks";
import type { Route } from "../messages";
import { Board } from "./board";
import { ConsultPage } from "./consultation";
import { useHost, type World } from "./host";
import { NewTask } from "./new-task";
import { Icon } from "./parts";
import { ReviewPage } from "./review";
import { SessionPage } from "./session";
import { TaskPage } from "./task";

function Page({ route, world }: { route: Route; world: World }) {
  switch (route.page) {
    case "board":
      return <Board world={world} />;
    case "new":
      return <NewTask world={world} />;
    case "consult":
      return <ConsultPage world={world} />;
    case "task":
      return <TaskPage world={world} route={route} />;
    case "review":
      return <ReviewPage world={world} id={route.id} />;
    case "session":
      return <SessionPage world={world} id={route.id} />;
  }
}

function App() {
  const [route, world] = useHost();
  const [fault] = useErrorBoundary((error) => console.error(error)) as [unknown, unknown];
  if (fault) {
    const advice = "The extension and the waypost program may be of different versions.";
    return <main role="alert">This page could not be drawn. {advice}</main>;
  }
  if (!route || !world) return null;
  return (
    <>
      {world.link !== "connected" && (
        <p class="offline" role="status">
          <Icon name="debug-disconnect" /> Not connected to Waypost. This page may be out of date.
        </p>
      )}
      <Page route={route} world={world} />
    </>
  );
}

render(<App />, document.body);
