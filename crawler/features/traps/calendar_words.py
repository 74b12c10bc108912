"""The names of months and weekdays in the web's most used languages, in lower case."""

_MONTHS = (
    "january januar jänner janvier enero gennaio janeiro januari styczeń stycznia leden ledna ocak tammikuu "
    "tammikuuta január ianuarie январь января січень січня ιανουάριος ιανουαρίου",
    "february februar février febrero febbraio fevereiro februari luty lutego únor února şubat helmikuu "
    "helmikuuta február februarie февраль февраля лютий лютого φεβρουάριος φεβρουαρίου",
    "march märz mars marzo março maart marts maret marzec marca březen března mart maaliskuu maaliskuuta "
    "március martie mrt mrz март марта березень березня μάρτιος μαρτίου",
    "april avril abril aprile kwiecień kwietnia duben dubna nisan huhtikuu huhtikuuta április aprilie "
    "апрель апреля квітень квітня απρίλιος απριλίου",
    "may mai mayo maggio maio mei maj maja květen května mayıs toukokuu toukokuuta május май мая травень "
    "травня μάιος μαΐου",
    "june juni juin junio giugno junho czerwiec czerwca červen června haziran kesäkuu kesäkuuta június "
    "iunie июнь июня червень червня ιούνιος ιουνίου",
    "july juli juillet julio luglio julho lipiec lipca červenec července temmuz heinäkuu heinäkuuta július "
    "iulie июль июля липень липня ιούλιος ιουλίου",
    "august août agosto augustus augusti agustus sierpień sierpnia srpen srpna ağustos elokuu elokuuta "
    "augusztus август августа серпень серпня αύγουστος αυγούστου",
    "september septembre septiembre settembre setembro wrzesień września září eylül syyskuu syyskuuta "
    "szeptember septembrie сентябрь сентября вересень вересня σεπτέμβριος σεπτεμβρίου",
    "october oktober octobre octubre ottobre outubro październik października říjen října ekim lokakuu "
    "lokakuuta október octombrie октябрь октября жовтень жовтня οκτώβριος οκτωβρίου",
    "november novembre noviembre novembro listopad listopada listopadu kasım marraskuu marraskuuta "
    "noiembrie ноябрь ноября νοέμβριος νοεμβρίου",
    "december dezember décembre diciembre dicembre dezembro desember grudzień grudnia prosinec prosince "
    "aralık joulukuu joulukuuta decembrie декабрь декабря грудень грудня δεκέμβριος δεκεμβρίου",
)
_WEEKDAYS = (
    "monday tuesday wednesday thursday friday saturday sunday "
    "montag dienstag mittwoch donnerstag freitag samstag sonntag "
    "lundi mardi mercredi jeudi vendredi samedi dimanche "
    "lunes martes miércoles jueves viernes sábado domingo "
    "lunedì martedì mercoledì giovedì venerdì sabato domenica "
    "segunda terça quarta quinta sexta feira "
    "maandag dinsdag woensdag donderdag vrijdag zaterdag zondag "
    "måndag tisdag onsdag torsdag fredag lördag söndag mandag tirsdag lørdag søndag "
    "poniedziałek wtorek środa czwartek piątek sobota niedziela "
    "pondělí úterý středa čtvrtek pátek neděle "
    "pazartesi salı çarşamba perşembe cuma cumartesi pazar "
    "maanantai tiistai keskiviikko torstai perjantai lauantai sunnuntai "
    "senin selasa rabu kamis jumat sabtu minggu "
    "понедельник вторник среда четверг пятница суббота воскресенье"
)
_SHORT_WEEKDAYS = "mo tu we th fr sa su di mi do so пн вт ср чт пт сб вс"


def _with_abbreviations(names: str) -> list[str]:
    return [name[:length] for name in names.split() for length in (None, 3, 4)]


# A name that two languages use for different months has the number that is listed last.
MONTH_NUMBERS = {
    name: number for number, names in enumerate(_MONTHS, 1) for name in _with_abbreviations(names)
} | {name: number for number, names in enumerate(_MONTHS, 1) for name in names.split()}
WEEKDAY_NAMES = frozenset([*_with_abbreviations(_WEEKDAYS), *_SHORT_WEEKDAYS.split()])
