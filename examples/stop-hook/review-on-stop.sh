#!/bin/sh
# A stop hook for another coding agent: verify its uncommitted work whenever it says that it is done.
# By the usual convention, status 2 keeps the agent working and hands it stderr, and any other
# failure is shown to the person.
event=$(cat)
[ -n "$(git status --porcelain)" ] || exit 0

report=$(reviewagent review --working-tree </dev/null 2>&1)
status=$?
[ $status -eq 0 ] && exit 0

printf '%s\n' "$report" >&2
# Send it back once. What is still blocked after that, or could not be checked, is for a person.
if [ $status -eq 1 ] && ! printf '%s' "$event" | grep -Eq '"stop_hook_active": *true'; then
    exit 2
fi
exit 1
