"""A long answer in Zen's step form, for a client that takes 8,000 bytes."""

STEP = {"step": "Review it", "step_number": 1, "total_steps": 1, "next_step_required": False, "findings": "None yet"}


async def pages_of(confer, first):
    later = range(2, first["pages"] + 1)
    return [first, *[await confer("job", job_id=first["job_id"], page=number) for number in later]]


async def test_expert_analysis_begins_on_the_first_page_and_comes_once(connect, endpoint, repo):
    findings = [{"file": "a.py", "line": n, "title": f"Fault {n}.", "detail": "words " * 80} for n in range(1, 41)]
    endpoint.say({"summary": "Many faults.", "findings": findings})
    async with connect(CONFER_PAGE_CHARS="") as confer:
        first = await confer("codereview", relevant_files=[repo.write("a.py", "x = 1\n")], **STEP)
        pages = await pages_of(confer, first)

    assert (first["status"], first["expert_analysis"]["summary"]) == ("calling_expert_analysis", "Many faults.")
    assert first["expert_analysis"]["findings"] and str(pages).count("Fault 7.") == 1
    listed = [finding["title"] for page in pages for finding in page["expert_analysis"]["findings"]]
    assert listed == [finding["title"] for finding in findings]


async def test_a_consensus_verdict_begins_on_the_first_page(connect, endpoint):
    endpoint.say("I agree. " * 1500, model="alpha")
    async with connect(CONFER_PAGE_CHARS="") as confer:
        first = await confer("consensus", models=["alpha", "beta"], **STEP)

    assert first["model_response"]["verdict"].startswith("I agree.") and first["next_page"] == 2


async def test_no_page_shows_an_empty_list_of_findings_when_there_are_some(connect, endpoint, repo):
    endpoint.say({"summary": "word " * 800, "findings": [{"title": "Long", "detail": "word " * 1200}]})
    async with connect(CONFER_PAGE_CHARS="") as confer:
        pages = await pages_of(confer, await confer("codereview", files=[repo.write("a.py", "x = 1\n")]))

    assert [len(page["findings"]) for page in pages if "findings" in page] == [1]
