"""`confer demo`: the whole product against a small real model, with no key."""
