"""What was asked and what it cost: runs, the ledger, the budget, jobs and the audit log."""
