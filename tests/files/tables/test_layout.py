import pytest
from table_samples import CSV, assert_is_the_table

from bayesift.errors import InputError


@pytest.mark.parametrize(
    "text",
    [
        "year\tsize sales\n2001\t5\t1.5\n2002\t7\t2.5\n",
        "id\tsize sales\n1\t5\t1.5\n2\t7\t2.5\n",
        "firm\tsize sales\nAcme\t5\t1.5\nBolt\t7\t2.5\n",
        "id;size,sales\n1;5;1.5\n2;7;2.5\n",
        "size sales\n2001 5 1.5\n2002 7 2.5\n",
    ],
)
def test_a_header_that_is_one_name_short_shifts_no_names(read, text):
    with pytest.raises(InputError, match=r"Row 1 has 2 name.*for 3 columns"):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        '"size"\t"net sales"\n"2001"\t5\t1.5\n"2002"\t7\t2.5\n',
        '"size" "sales"\r\n"4" 5 1.5\r\n"9" 7 2.5\r\n\r\n',
        "size\tsales\n1\t5\t1.5\n2\t7\t2.5\n",
        "size\tsales\nFiat 128\t5\t1.5\nVolvo\t7\t2.5\n",
        "size;sales\n1;5;1,5\n2;7;2,5\n",
    ],
)
def test_the_row_labels_of_r_are_left_out(read, text):
    assert read(text).to_numpy().tolist() == [[5, 1.5], [7, 2.5]]


def test_a_title_that_is_nearly_as_wide_as_the_table_is_passed_over(read):
    assert_is_the_table(read("Exported,today\n" + CSV))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("id,2019,2020\nChad,NA,\nPeru,1,2\n", ["id", "2019", "2020"]),
        ("x y\n1 NA NA\n2 3 4\n", ["x", "y"]),
        ("g,1990,y\na,,2,\nb,3,4,\n", ["g", "1990", "y"]),
    ],
)
def test_a_first_row_with_gaps_is_not_taken_for_the_header(read, text, names):
    assert list(read(text)) == names
