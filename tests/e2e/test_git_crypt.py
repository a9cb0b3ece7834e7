"""A run in a repository that git-crypt encrypts. The agent is scripted."""

import subprocess


def test_files_are_plain_in_the_worktree_and_encrypted_in_the_commit(own_world, shop):
    subprocess.run(["git-crypt", "init"], cwd=shop, env=own_world.env, check=True)
    shop.commit({".gitattributes": "*.vault filter=git-crypt\n", ".gitignore": "dist\n"})
    shop.commit({"old.vault": "sesame\n"})
    check = "mkdir -p dist; cat *.vault > dist/all; [ $(grep -c sesame dist/all) = 2 ]"
    run = ["run", "Copy it", "--check", check, "--agent-command", "cp old.vault new.vault"]
    ran = own_world.cli(*run, "--json", cwd=shop)
    assert (ran.code, ran.json["warnings"], "clean copy" in ran.err) == (0, [], True), ran
    stored = ["git", "cat-file", "blob", f"{ran.json['branch']}:new.vault"]
    assert subprocess.check_output(stored, cwd=shop).startswith(b"\0GITCRYPT")
