import io

import openpyxl
import pytest

from afterdelete.auditor import InputError
from afterdelete.auditor.config.request_layout import RequestLayout
from afterdelete.auditor.requests.subjects import load_subjects

from support.people import leaked


class Intake:
    """Loads content from a file whose name says nothing about its format."""

    def __init__(self, path):
        self.path = path

    def load(self, content, **layout):
        if isinstance(content, openpyxl.Workbook):
            content.save(buffer := io.BytesIO())
            content = buffer.getvalue()
        self.path.write_bytes(content.encode() if isinstance(content, str) else content)
        subjects = load_subjects(self.path, RequestLayout(**layout))
        assert not leaked(repr(subjects))
        return subjects

    def values(self, content, **layout):
        return [[i.value for i in subject.identifiers] for subject in self.load(content, **layout).each]

    def left_out(self, content, **layout):
        return [(entry.where, entry.reason) for entry in self.load(content, **layout).left_out]

    def refusal(self, content, **layout):
        with pytest.raises(InputError) as raised:
            self.load(content, **layout)
        assert str(raised.value).startswith(str(self.path))
        assert not leaked(str(raised.value))
        return str(raised.value)

    @staticmethod
    def workbook(*rows, **more_sheets):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for name, more in more_sheets.items():
            sheet = book.create_sheet(name)
            for row in more:
                sheet.append(row)
        return book


@pytest.fixture(scope="session")
def intake(tmp_path_factory):
    return Intake(tmp_path_factory.mktemp("intake") / "requests")
