# shellcheck shell=bash
# Runs named steps and adds up their cases. A script sources this, calls `step` for each of its
# steps, and ends with `finish`.

passed=0 failed=0 skipped=0 failed_steps=()
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# count_in LINE WORD: the sum of the numbers that stand before the word.
count_in() {
    awk -v word="^$2" '{ for (i = 2; i <= NF; i++) if ($i ~ word) sum += $(i - 1) }
                       END { print sum + 0 }' <<<"$1"
}

# step NAME COMMAND...: if the command's last line is like "3 passed, 1 skipped", those are its
# cases. Otherwise it is one case. A failure always counts, since a crash or a leak fails no case.
step() {
    local name=$1 started=$SECONDS status=0 last failures
    shift
    printf '\n== %s\n' "$name"
    "$@" 2>&1 | tee "$scratch/step.log" || status=$?
    last=$(tail -n 1 "$scratch/step.log")
    [[ $last =~ [0-9]+\ (passed|failed|skipped|error) ]] || last="$((status == 0)) passed"
    failures=$(count_in "$last" "(failed|error)")
    passed=$((passed + $(count_in "$last" passed)))
    skipped=$((skipped + $(count_in "$last" skipped)))
    if ((status != 0)); then
        failed=$((failed + (failures > 0 ? failures : 1)))
        failed_steps+=("$name")
    fi
    printf '== %s took %d s\n' "$name" $((SECONDS - started))
}

# skip NAME REASON
skip() {
    printf '\n== %s: skipped, as %s\n' "$1" "$2"
    skipped=$((skipped + 1))
}

# Lists the skipped cases in a log of cmocka's output, and prints the totals.
count_unit_cases() {
    awk '/^\[  SKIPPED \] [a-z]/ && !seen[$0]++
         / test\(s\)/ && $3 == "]" { count[$2] += $4 }
         END { printf "%d passed, %d failed, %d skipped\n",
                      count["PASSED"], count["FAILED"], count["SKIPPED"] }' "$1"
}

finish() {
    echo
    ((failed == 0)) || printf 'Failed: %s\n' "${failed_steps[@]}"
    echo "$passed passed, $failed failed, $skipped skipped"
    ((failed == 0))
}
