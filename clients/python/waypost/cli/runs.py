"""`waypost run`, `resume` and `demo`: set work going, and follow it to its end."""

from typing import Annotated

import typer

from waypost import Client, WaypostError, connect
from waypost.cli import options, progress, task_view, terminal
from waypost.client import Json

commands = typer.Typer()


@commands.command()
def run(
    objective: Annotated[str | None, typer.Argument(help="What is to be done.")] = None,
    check: options.Checks = None,
    item: options.Checklist = None,
    plan: options.PlanFile = None,
    agent: Annotated[
        str | None, typer.Option(metavar="NAME", help="claude, codex or gemini.")
    ] = None,
    agent_command: Annotated[
        str | None,
        typer.Option(metavar="CMD", help="Any other agent. It gets the prompt on standard input."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The model that the agent is to use.")
    ] = None,
    reviewer: options.Reviewer = None,
    independent: options.Independent = None,
    tolerate_failing: options.TolerateFailing = None,
    max_steps: options.MaxSteps = None,
    in_place: Annotated[
        bool, typer.Option("--in-place", help="Work in this checkout, and commit nothing.")
    ] = False,
    task: Annotated[
        str | None, typer.Option(metavar="ID", help="Run a task that exists already.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Have an agent work on a branch of its own until the work is accepted."""
    terms = {
        "objective": objective,
        "checks": check,
        "checklist": item,
        "planFile": plan and options.here() / plan,
        "reviewer": reviewer,
        "independent": independent,
        "tolerateFailing": tolerate_failing,
    }
    terms = {name: value for name, value in terms.items() if value is not None}
    if task and terms:
        message = "With --task, the task keeps its own terms. `waypost task edit` changes them."
        raise WaypostError("invalidParams", message)
    if not task and not (objective or "").strip():
        raise WaypostError("invalidParams", 'Say what is to be done: waypost run "OBJECTIVE".')
    params = {
        "taskId": task,
        "create": None if task else {"cwd": options.here(), **terms},
        "agent": agent,
        "agentCommand": agent_command,
        "model": model,
        "inPlace": in_place,
        "maxSteps": max_steps,
    }
    raise typer.Exit(proceed("task/run", params, as_json))


@commands.command()
def resume(
    task: options.TaskArgument = None,
    max_steps: options.MaxSteps = None,
    note: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Advice for the agent's next attempt.")
    ] = None,
    reviewer: options.Reviewer = None,
    as_json: options.AsJson = False,
) -> None:
    """Continue a paused task, and follow it."""
    params = {"maxSteps": max_steps, "note": note, "reviewer": reviewer}
    raise typer.Exit(proceed("task/resume", options.which_task(task) | params, as_json))


@commands.command()
def demo() -> None:
    """Watch a scripted agent claim success, be refused, and put it right. Needs no key."""
    from waypost.demo import tour

    raise typer.Exit(tour.play())


def proceed(method: str, params: Json, as_json: bool) -> int:
    """Call a method that may start a run or a review, see that through, and give the exit code."""
    with connect() as client:
        progress.watch(client)
        task = client.call(method, params)
        followed = task.get("run", {}).get("active") or task["state"] == "reviewing"
        if followed:
            task = _followed(client, task, as_json)
    if as_json:
        terminal.dump(task)
    if fault := task.get("run", {}).get("fault"):
        terminal.complain(fault)
        return terminal.BAD_INPUT
    if not followed:
        terminal.say(*task_view.in_full(task), aside=as_json)
        return terminal.DONE
    graph = task_view.graph(task) if task["planned"] else ()
    terminal.say(*graph, *task_view.closing(task), aside=as_json)
    if task.get("pause", {}).get("reason") == "setup":
        return terminal.BAD_INPUT
    stopped = task["state"] in ("paused", "cancelled") or _is_objected_to(task)
    unfinished = "run" in task and task["state"] != "complete"
    return terminal.NOT_ACCEPTED if stopped or unfinished else terminal.DONE


def _followed(client: Client, task: Json, as_json: bool) -> Json:
    id = task["id"]
    try:
        if task.get("run", {}).get("active"):
            terminal.say(*task_view.opening(task), aside=as_json)
        progress.follow(client, f"task:{id}", _has_settled, aside=as_json)
        return client.call("task/get", taskId=id)
    except KeyboardInterrupt:
        terminal.say("Stopping…", aside=True)
        # The first connection may have been cut off in the middle of a message.
        with connect() as other:
            try:
                return other.call("task/pause", taskId=id, interrupt=True)
            except WaypostError:
                return other.call("task/get", taskId=id)
    except WaypostError as error:
        if error.reason == "disconnected":
            error.message += f" `waypost resume {id}` continues the task."
        raise


def _has_settled(client: Client, event: Json) -> bool:
    if event["kind"] != "task/runEnded" and "state" not in event["data"].get("task", {}):
        return False
    task = client.call("task/get", taskId=event["subject"].partition(":")[2])
    if "run" in task and event["kind"] != "task/runEnded":
        return not task["run"]["active"] and task["revision"] == event["data"]["task"]["revision"]
    return bool(task["state"] != "reviewing" or "run" in task)


def _is_objected_to(task: Json) -> bool:
    nodes = [node for node in task["nodes"] if node["state"] == "needsRevision"]
    return bool(nodes) or "objection" in task
