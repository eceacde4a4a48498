from datetime import date

import pytest

from support.people import EMAIL, ID, NAME, PHONE

FIDES = (
    "Status,Request Type,Time Received,Deadline,Reviewed By,Request ID,Time Approved/Denied,Denial Reason,"
    "Last Updated,Completed On,email,phone_number,loyalty,Custom Field First name,Custom Field Last name,"
    "Custom Field Plan\n"
    "complete,access+erasure,2026-03-01 09:00:00.5+00:00,2026-04-15,dpo@example.com,pri_1,,,,"
    f"2026-03-04 10:00:00+00:00,{EMAIL},{PHONE},{ID},Renée,D'Example,Gold\n"
    "complete,access,2026-03-01,,,pri_2,,,,,b@example.org,,,,,\n"
    "denied,erasure,never,,,pri_3,,Not a customer,,,not an address,,,,,\n"
)
OLD_FIDES = (
    "Time received,Subject identity,Policy key,Request status,Reviewer,Time approved/denied,Denial reason\n"
    '2026-03-01 09:00:00+00:00,"{identity}",default_erasure_policy,complete,fid_1,,\n'
    "2026-03-01 09:00:00+00:00,\"{{'email': 'b@example.org'}}\",default_access_policy,complete,fid_1,,\n"
)
TRANSCEND = (
    "Request ID,Created At,Successfully Completed At,Email,Core Identifier,Request Type,Data Subject Type,"
    "Status,Country,Details,Origin,Silent Mode,Is Test Request,Language,email,phone,coreIdentifier\n"
    f"t1,2026-03-01T09:00:00.000Z,2026-03-04T10:00:00.000Z,{EMAIL},{EMAIL},ERASURE,customer,"
    f'SECONDARY_COMPLETED,GB,,PRIVACY_CENTER,true,false,en,"{EMAIL},old@example.org",{PHONE},"{ID},u_7654321"\n'
    "t2,,,b@example.org,,ERASURE,customer,COMPLETED,,,API,false,true,en,,,\n"
    "t3,,,c@example.org,,SALE_OPT_OUT,customer,COMPLETED,,,API,false,false,en,,,\n"
    "t4,,,d@example.org,,ERASURE,customer,FAILED_VERIFICATION,,,API,false,false,en,,,\n"
)


def test_a_fides_export_is_read(intake):
    subjects = intake.load(FIDES)
    assert intake.values(FIDES) == [[EMAIL, NAME, PHONE, ID]]
    assert [(s.request_id, s.received, s.erased) for s in subjects.each] == [
        ("pri_1", date(2026, 3, 1), date(2026, 3, 4))
    ]
    assert intake.left_out(FIDES) == [("row 3", "access request"), ("row 4", "denied request")]
    assert {"Reviewed By", "Custom Field Plan"} < set(subjects.ignored_columns)


def test_an_older_fides_export_is_read(intake):
    identity = {
        "email": EMAIL,
        "phone_number": PHONE,
        "ga_client_id": None,
        "card": {"label": "Card", "value": ID},
    }
    content = OLD_FIDES.format(identity=identity)
    assert intake.values(content) == [[EMAIL, PHONE, ID]]
    assert intake.left_out(content) == [("row 3", "access request")]


@pytest.mark.parametrize("identity", ["{'email': str(7)}", f"{{'email': '{EMAIL}"])
def test_an_identity_that_is_no_plain_dict_is_refused(intake, identity):
    assert "row 2, column 2: this is not a whole dict" in intake.refusal(OLD_FIDES.format(identity=identity))


def test_a_transcend_export_is_read(intake):
    assert intake.values(TRANSCEND) == [[EMAIL, "old@example.org", PHONE, ID, "u_7654321"]]
    assert intake.load(TRANSCEND).each[0].erased == date(2026, 3, 4)
    assert intake.left_out(TRANSCEND) == [
        ("row 3", "test request"),
        ("row 4", "not an erasure request"),
        ("row 5", "failed verification"),
    ]


@pytest.mark.parametrize(
    ("titles", "cells", "reason"),
    [
        ("Type", "Subject access request", "access request"),
        ("Type", "Access and portability", "access request"),
        ("Antragsart", "Auskunft", "access request"),
        ("Status", "Cancelled", "cancelled request"),
        ("Status", "duplicate", "duplicate request"),
        ("Test", "yes", "test request"),
        ("Type", "Access and delete", None),
        ("Type", "Remove access", None),
        ("Type", "DSAR", None),
        ("Type", "Customer", None),
        ("Type", "", None),
        ("Status", "Partially denied", None),
        ("Status", "not a duplicate", None),
        ("Status", "error", None),
        ("Test", "no", None),
        ("Account status", "Cancelled", None),
        ("Status,Request status", "Cancelled,Complete", None),
    ],
)
def test_only_a_clear_value_leaves_a_row_out(intake, titles, cells, reason):
    content = f"id,{titles}\n7\n8,{cells}"
    assert intake.left_out(content) == ([("row 3", reason)] if reason else [])
    assert intake.values(content) == ([["7"]] if reason else [["7"], ["8"]])


def test_a_file_of_which_nothing_is_left_is_refused(intake):
    content = f"email,status\n{EMAIL},denied"
    assert "left out (denied request: 1)" in intake.refusal(content)
    assert intake.values(content, columns={"status": "ignore"}) == [[EMAIL]]
