# Turns the output of go test -v into a line a test: "PASS name", "FAIL name" or "SKIP name reason".

function report(    i, name) {
  for (i = 1; i <= count; i++) {
    name = names[i]
    print result[name], name (result[name] == "SKIP" ? " " reason[name] : "")
  }
  count = 0
  split("", result)
  split("", reason)
}

# A test that never reports has crashed or hung.
/^=== RUN / && !($3 in result) { names[++count] = $3; result[$3] = "FAIL" }
/^=== (RUN|CONT|NAME) / { current = $3; next }

# A test may log the results of a process that it started. Its own comes last.
/^ *--- (PASS|FAIL|SKIP): / { if ($3 in result) result[$3] = substr($2, 1, 4); next }

# The reason is the test's last message, or the need of a rank that this message quotes.
match($0, /^    [^ ]+\.go:[0-9]+: /) { reason[current] = substr($0, RLENGTH + 1); next }
match($0, /\.go:[0-9]+: needs [a-z0-9]+: /) { reason[current] = substr($0, index($0, ": needs ") + 2) }

/^(ok  |FAIL)\t/ { report() } # names repeat between packages
END { report() }
