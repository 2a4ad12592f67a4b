"""Plain values and the rule that decides a visit. Nothing here touches a file."""
