"""Completion in bash and zsh, and the man page beside it."""

import re

import pytest

from test.support import marked, output

COMMANDS = ["list", "show", "run", "env", "status", "doctor", "suggest", "check", "gate", "validate", "init", "help"]
COMMANDS += ["job", "explain", "evidence", "resume", "fleet"]

BASH = """
. "$1/share/bash-completion/completions/gpuenv"
COMP_WORDS=(gpuenv "${@:2}") COMP_CWORD=$(($# - 1))
_gpuenv gpuenv
echo "${COMPREPLY[@]}"
"""

# zsh completes only in its line editor, so this types Tab into one, where each match is written down as it is added.
# compinit reads a thousand files, and keeps what it found in the home for the next test.
ZSH = r"""
print -r >$1/.zshrc '
fpath=('${(q)2}'/share/zsh/vendor-completions $fpath)
autoload compinit && compinit -u -d ~/.zcompdump
compadd() {
    local -a found
    (( ${@[(I)-[OAD]]} )) || { builtin compadd -O found "$@"; print -l -- $found >>$ZDOTDIR/matches }
    builtin compadd "$@"
}
comppostfuncs=(exit)'
: >$1/matches
zmodload zsh/zpty
zpty shell ZDOTDIR=$1 zsh -d -i
zpty -wn shell "gpuenv ${(j: :)@[3,-1]}"$'\t'
zpty -r shell >/dev/null
cat $1/matches
"""


def completions(site, shell, scratch, *words):
    start = ["bash", "-c", BASH, "bash"] if shell == "bash" else ["zsh", "-fc", ZSH, "zsh", scratch]
    return set(output(site.run(*start, site.prefix, *words, env={"GPUENV_CONFIG": site.config})).split())


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([""], COMMANDS),
        (["run", "a"], ["absent", "alpha"]),
        (["doctor", "--profile", "b"], ["beta"]),
        (["validate", "--n"], ["--node"]),
        (["doctor", "--a"], ["--all-partitions"]),
        (["show", "--j"], ["--json"]),
        (["check", "--level", ""], ["passive", "quick", "deep"]),
        (["--"], ["--help", "--version", "--config"]),
        (["help", "va"], ["validate"]),
    ],
)
@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_a_word_is_completed(host, scratch, shell, words, expected):
    host.configure({"profiles": marked("absent", "alpha", "beta")})
    assert completions(host, shell, scratch, *words) == set(expected)


def test_the_man_page_knows_every_command_and_option(host):
    manual = output(host.run("zcat", host.prefix / "share/man/man1/gpuenv.1.gz")).replace("\\-", "-")
    for command in COMMANDS:
        assert re.search(rf'\.TP\n\.B[RI]? "?{command}\b', manual)
        options = re.findall("--[a-z][a-z-]*", output(host.cli(command, "--help")))
        assert [option for option in options if option not in manual] == ["--help"]
