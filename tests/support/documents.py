"""Small documents, each with a heading, a sentence and a table, as their own libraries write them."""

from io import BytesIO

import docx
import openpyxl
import pptx
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

SENTENCE, ROWS = "One way is <b>cheap</b>", [["Pier", "Fare"], ["North", "4"]]


def _bytes(save):
    save(output := BytesIO())
    return output.getvalue()


def pdf(*, is_scan=False):
    def dictionary(**values):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in values.items()})

    writer, stream = PdfWriter(), ContentStream(None, None)
    sheet = writer.add_blank_page(300, 300)
    font = dictionary(
        Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica")
    )
    sheet[NameObject("/Resources")] = dictionary(Font=dictionary(F1=font))
    drawn = [f"BT /F1 12 Tf 10 250 Td ({SENTENCE}) Tj ET"]
    for y, row in zip((200, 180), ROWS, strict=True):
        for x, text in zip((10, 110), row, strict=True):
            drawn.append(f"{x} {y} 100 20 re S BT /F1 12 Tf {x + 5} {y + 5} Td ({text}) Tj ET")
    stream.set_data(b"" if is_scan else "\n".join(drawn).encode())
    sheet.replace_contents(stream)
    writer.add_metadata({"/Title": "Fares"})
    return _bytes(writer.write)


def word():
    document = docx.Document()
    document.add_heading("Fares", 1)
    document.add_paragraph(SENTENCE)
    _fill(document.add_table(2, 2))
    return _bytes(document.save)


def excel():
    book = openpyxl.Workbook()
    book.properties.title, book.active.title = "Fares", "Prices"
    for row in [*ROWS, [SENTENCE]]:
        book.active.append(row)
    book.create_sheet("Far corner")["XFD1048576"] = "End"
    return _bytes(book.save)


def powerpoint():
    presentation = pptx.Presentation()
    slide = presentation.slides.add_slide(presentation.slide_layouts[1])
    presentation.core_properties.title = slide.shapes.title.text = "Fares"
    slide.placeholders[1].text = SENTENCE
    _fill(slide.shapes.add_table(2, 2, 0, 0, 1000, 1000).table)
    return _bytes(presentation.save)


def _fill(table):
    for row, texts in zip(table.rows, ROWS, strict=True):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.text = text
