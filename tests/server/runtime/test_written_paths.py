import pytest

from waypost_server.runtime.written_paths import written_paths
from waypost_server.shell.commands import parse


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("cat > a <<EOF\necho > b\nEOF", ["/p/a"]),
        ("make 2>&1 | sudo tee -a /var/log/x >/dev/null", ["/var/log/x"]),
        ("cd src && sed -i.bak -e s/a/b/ x y", ["/p/src/x", "/p/src/y"]),
        ("sed -i '' s/a/b/ x; sed s/a/b/ y", ["/p/x"]),
        ("perl -pi -e s/a/b/ x", ["/p/x"]),
        ("cp -r a b", ["/p/b"]),
        ("cp lib/a out/; cp -t to b", ["/p/out/a", "/p/to/b"]),
        ("mv a ../b", ["/p/a", "/b"]),
        ("rm -rf -- -a build/*", ["/p/-a", "/p/build/*"]),
        ("chmod +x a; truncate -s 0 b; dd if=c of=d", ["/p/a", "/p/b", "/p/d"]),
        ("git -C a checkout main -- x; git rm --cached y", ["/p/a/x"]),
        ("> ~/notes", ["~/notes"]),
        ("rm $X; cd $Y; rm a /b", ["/b"]),
    ],
)
def test_the_paths_that_are_evidently_written(text, paths):
    assert written_paths(parse(text), "/p") == paths
