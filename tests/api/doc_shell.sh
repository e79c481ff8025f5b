# shellcheck shell=bash
# The shell in which test_docs.py runs a page's commands, in a scratch folder. A daemon is running
# when they begin. EVOLVD_BINARY is the program, and CURL_HOME the folder.
set -euo pipefail
shopt -s inherit_errexit

doc_daemon=

stop_doc_daemon() {
    [[ -n $doc_daemon ]] || return 0
    kill "$doc_daemon"
    wait "$doc_daemon"
    doc_daemon=
}

# `evolvd serve` takes the place of the running daemon, on a free port, and returns once it serves.
# Whatever host and port curl is given, it reaches that daemon and nothing else.
evolvd() {
    if [[ $1 != serve ]]; then
        "$EVOLVD_BINARY" "$@"
        return
    fi
    local announcement
    stop_doc_daemon
    "$EVOLVD_BINARY" "$@" --listen 127.0.0.1:0 >"$CURL_HOME/.announcement" &
    doc_daemon=$!
    read -r announcement <"$CURL_HOME/.announcement"
    cat >"$CURL_HOME/.curlrc" <<END
connect-to = "::${announcement##*/}"
noproxy = "*"
cacert = "$CURL_HOME/cert.pem"
no-progress-meter
write-out = "%{stderr}\nanswered %{http_code} %{url}\n"
END
}

command_that_must_be_skipped() {
    echo "this command reaches outside the test; open its block with \`\`\`sh skip" >&2
    exit 1
}
shopt -s expand_aliases
for name in apt apt-get docker dpkg git npm pip pkill scp ssh sudo systemctl wget; do
    BASH_ALIASES["$name"]=command_that_must_be_skipped
done

trap stop_doc_daemon EXIT
trap 'echo "failed: $BASH_COMMAND" >&2' ERR
mkfifo "$CURL_HOME/.announcement"
evolvd serve
