"""IDs that URLs, CSV readers, spreadsheets or case-blind databases would mangle."""

AWKWARD_IDS = ["eng/42", "a%2Fb", "..", "x?y#z", "a+b c", "求人1", "NA", "null", "007", "7"]
AWKWARD_IDS += ["Job1", "job1", "jöb1"]
