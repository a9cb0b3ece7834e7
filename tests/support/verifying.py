"""Reviews a change to a small repository, and sums the review up."""

from tests.support.world import Repo

IGNORED = {".gitignore": "__pycache__/\n.*_cache/\ntarget/\nCargo.lock\nnode_modules\n*.log\n"}


class Reviewed:
    def __init__(self, review):
        self.verdict = review["verdict"]
        self.blocking = [f["rule"] for f in review["findings"] if f["blocking"]]
        self.said = " ".join(f["message"] for f in review["findings"])
        self.check = review["checks"][0]

    def __repr__(self):
        return f"{self.verdict}: {self.said}\n{self.check}"


def review(client, repo, check, **params):
    started = client.call("review/verify", cwd=repo, checks=[check], **params)
    return Reviewed(client.call("review/wait", reviewId=started["id"], waitMs=300_000))


def review_change(client, folder, base, change, check, **params):
    repo = Repo(folder / "repo", IGNORED | base)
    repo.write(change)
    return review(client, repo, check, **params)
