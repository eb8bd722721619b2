import io

import pytest
from openpyxl import Workbook

from competition.accounts.services import delete_account
from competition.models import Invitation
from competition.rosters.parsing import read_roster
from competition.teams.services.members import remove_member
from scoring.errors import UserError
from tests.support.courses import API, read_export
from tests.support.factories import UserClient, build_upload, post_json, run_queued_jobs

ROSTER = "Student ID,Name,Email,Section\n007,Ada,ada@uni.edu,A\n008,Bob,bob@uni.edu,=B\n009,Cy,cy@uni.edu,A\n"


def build_workbook(rows):
    workbook, content = Workbook(), io.BytesIO()
    for row in rows:
        workbook.active.append(row)
    workbook.save(content)
    return content.getvalue()


def import_roster(fixture, text=ROSTER, **options):
    job = fixture.organizer.api.post(f"{API}/roster", {"file": build_upload(text.encode()), **options}).json()
    run_queued_jobs()
    return fixture.organizer.api.get(f"/api/v1/setup-jobs/{job['id']}").json()


def register_student(user_client, student_id):
    (code,) = [row.code for row in Invitation.objects.all() if dict(row.roster_row).get("Student ID") == student_id]
    return post_json(user_client, f"{API}/teams", name=f"Team {student_id}", accept_terms=True, invitation=code)


@pytest.mark.parametrize(
    "content",
    [
        b"First name,Surname,ID number,Email address\r\nZo\xc3\xab,Lee,1,zoe@uni.edu\r\n",
        "Kurs 101, Winter\n\nMatrikelnummer;Nachname;Vorname;E-Mail\n1;Lee;Zoë;zoe@uni.edu\n".encode("cp1252"),
        "Name\tAdvisor\tStudent e-mail\nZoë Lee\tprof@uni.edu\tzoe@uni.edu\n".encode("utf-16"),
        "Name,Advisor email,Email\nZoë Lee,prof@uni.edu,zoe@uni.edu\n".encode(),
        "Student,ID,SIS Login ID\n    Points Possible,,\nZoë Lee,1,zoe@uni.edu\n".encode("utf-8-sig"),
        "```csv\nName,Email\n----,-----\nZoë Lee,zoe@uni.edu\n```\n".encode(),
        build_workbook([["Course list"], [], ["ID", "Full name", "E-mail"], [1, "Zoë Lee", "zoe@uni.edu"]]),
    ],
    ids=["moodle", "semicolons", "utf-16", "two e-mail columns", "canvas", "markdown", "xlsx"],
)
def test_roster_formats_give_name_and_address(content):
    assert [student.recipient for student in read_roster(content)] == [("Zoë Lee", "zoe@uni.edu")]


def test_students_with_equal_names_are_distinguished_by_id():
    students = read_roster(b"Name;Student ID\nLee, Kim;1\nLee, Kim;2\n")
    assert [(student.key, student.recipient.name) for student in students] == [("1", "Lee, Kim"), ("2", "Lee, Kim")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "needs a header row"),
        (b"Ada,ada@uni.edu\nBob,bob@uni.edu\n", "needs a header row"),
        (b"Name,Email\n", "1 to 5,000 students"),
        (b"Name\n" + b"Ada\n" * 5001, "1 to 5,000 students"),
        (b"Name,Email\nAda,ada@uni\n", "Row 2: .* not a valid e-mail address"),
        (b"Name,Email\nAda,a@uni.edu\nBob,A@uni.edu\n", "Row 3: An earlier row also has a@uni.edu"),
        (b"Name\nKim Lee\nKim Lee\n", "Row 3: An earlier row also has Kim Lee"),
        (b"Name,Section\n,A\n", "Row 2: It has no name"),
        (b"Name,Email\nAda,a@uni.edu,x\n", "Row 2: It has more cells"),
        (b'Name,Email\n"Ada,a@uni.edu\nBob,b@uni.edu\n', "not valid CSV"),
    ],
    ids=range(10),
)
def test_invalid_roster_is_refused_with_its_cause(content, message):
    with pytest.raises(UserError, match=message):
        read_roster(content)


def test_second_import_keeps_links_and_mails_only_new_students(fixture, settings, mailoutbox):
    settings.EMAIL_URL = "memorymail://"
    assert import_roster(fixture, send_email=True)["report"] == {"students": 3, "new": 3, "without_address": 0}
    links = [row["link"] for row in read_export(fixture, "invitations")]
    assert (
        import_roster(fixture, ROSTER.replace(",A\n", ",C\n") + "010,Di,di@uni.edu,A\n", send_email=True)["report"][
            "new"
        ]
        == 1
    )
    rows = read_export(fixture, "invitations")
    assert [row["link"] for row in rows[:3]] == links
    assert [row["Section"] for row in rows] == ["C", "'=B", "C", "A"]
    assert sorted(message.to[0] for message in mailoutbox) == [row["Email"] for row in rows]
    assert links[0] in next(message.body for message in mailoutbox if message.to == ["ada@uni.edu"])


def test_invalid_row_invites_nobody(fixture):
    job = import_roster(fixture, ROSTER + "010,Di,di@,A\n")
    assert (job["status"], job["detail"][:6], Invitation.objects.count()) == ("invalid", "Row 5:", 0)


def test_grade_sheet_has_a_row_for_every_student_and_member(fixture):
    import_roster(fixture, ROSTER + "010,Di,di@uni.edu,A\n")
    ada, bob = UserClient("ada"), UserClient("bob")
    assert [register_student(*pair).status_code for pair in ((ada, "007"), (bob, "008"))] == [201, 201]
    assert register_student(fixture.teammate, "010").json()["name"] == "Otters"  # links the member to the row
    assert register_student(fixture.teammate, "009").status_code == 409
    fixture.submit_run(ada, 0)
    score = fixture.submit_run(fixture.captain, 2).results.get().scores["macro_f1"]
    columns = ["Student ID", "account", "team", *(f"english/trial {key}" for key in ("macro_f1", "rank", "status"))]
    assert [[row[column] for column in columns] for row in read_export(fixture, "grades")] == [
        ["007", "ada", "Team 007", "1.0", "1", "ranked"],
        ["008", "bob", "Team 008", "", "", "no upload"],
        ["009", "", "", "", "", "not registered"],
        ["010", "teammate", "Otters", str(score), "2", "ranked"],
        ["", "captain", "Otters", str(score), "2", "ranked"],
        ["", "rival", "Wrens", "", "", "no upload"],
    ]


def test_removed_student_does_not_keep_the_grade_of_the_team(fixture):
    import_roster(fixture)
    register_student(fixture.teammate, "007")
    fixture.submit_run(fixture.captain)
    remove_member(fixture.get_viewer(fixture.captain), fixture.teammate.user.memberships.get().pk)
    columns = ["account", "team", "english/trial macro_f1", "english/trial status"]
    assert [read_export(fixture, "grades")[0][column] for column in columns] == ["teammate", "", "", "not registered"]


def test_account_deletion_erases_the_roster_row(fixture):
    import_roster(fixture)
    register_student(student := UserClient("student"), "007")
    delete_account(student.user)
    sheet = str(read_export(fixture, "grades"))
    assert [text in sheet for text in ("Ada", "ada@uni.edu", "Bob")] == [False, False, True]
