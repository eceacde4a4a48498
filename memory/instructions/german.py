"""The words of German orders."""

from afterdelete.memory.instructions.vocabulary import Vocabulary

GERMAN = Vocabulary(
    spellings="vergiss's=vergiss es, lösch's=lösch es, kannste=kannst du, nich=nicht, net=nicht, "
    "nix=nichts, grad=gerade, grade=gerade",
    please="bitte+, bidde",
    filler="danke( dir| schön| sehr)?, vielen dank, (?<!letztes )(?<!letzte )(?<!letzten )mal, doch, "
    "einfach, jetzt, sofort, wieder, komplett(e[nrs]?)?, vollständig, endgültig, dauerhaft, unverzüglich, "
    "für immer, ganze[nrs]?, gesamte[nrs]?, hiermit, gerne?",
    greeting="hallo, hi, hey, moin, servus",
    opening="ja, ok, okay, ach, oh, ups, oops, ähm?, hm+, also, so, und, dann, sorry, warte, moment, "
    "übrigens",
    aside="tschüss, das (war|ist) (zu )?(privat|persönlich|vertraulich|peinlich)",
    preface="guten (tag|morgen|abend), mein fehler, falsche[rs] (chat|fenster), "
    "das war ein (fehler|versehen), das hätte ich nicht (sagen|schreiben|schicken) sollen",
    regret="privat, persönlich, vertraulich, geheim, peinlich, datenschutz, dsgvo, versehen, "
    "versehentlich, passwort, hätte ich nicht, wollte ich nicht, nicht für dich, "
    "falsche[rs] (chat|fenster), zu viel, bereue",
    can_you="(kannst|könntest|würdest) du, (können|könnten|würden) sie",
    i_want_you_to="ich (will|möchte|hätte|verlange|wünsche) dass (du|sie), "
    "(ich (beantrage|verlange|fordere)|(beantrage|verlange|fordere) ich|ich um)( die)?",
    maybe="ich (will|möchte|würde|hätte)( dass)?, du (kannst|darfst|sollst|musst|solltest), wirst du, "
    "lass uns, ich darum, (wärst du|sei) so (nett|lieb|gut) und, können wir, "
    r"(es )?wäre( \w+){1,2} wenn du, mir wäre( es)? lieber( wenn)? du, ich dich",
    question="wie, warum, wieso, weshalb, wann, wer, ob, wenn, falls, (kann|soll|muss) (ich|man), hast du",
    narration="ich, du, er, sie, wir, man, dass, hast, habe?, hat, haben, soll, sollte, kann, konnte, "
    "muss, werde, wird, wurde, ist, war",
    imperative="vergiss, lösch, lösche, entferne, entfern, streich, streiche, verwirf, tilge, vernichte, "
    "leere, bereinige, (vergessen|löschen|entfernen|streichen) sie, weg mit, raus mit, "
    "(setze?|nimm)(?= .*zurück ), (mach|wirf|schmeiss|hau|nimm)(?= .*(weg|raus) )",
    requested="(zu )?(vergessen|löschen|entfernen|streichen|leeren|zurücksetzen)( könntest| würdest)?, "
    "(tilgen|vernichten|wegmachen|rausnehmen)( könntest| würdest)?, (vergisst|löschst|entfernst)( du)?, "
    "(gelöscht|entfernt)( haben| werden| wird)?, löschung, weg",
    telling="gelöscht, entfernt, vergisst, vergesse, vergass, vergiftet, streit, streik, streng",
    keep="merke? dir, merken sie sich, (dir )?merken, merkst, speichere?, speichern, speicherst, behalte?, "
    "behalten, behältst, gespeichert, wissen, weisst, erinnerst, tu so",
    ban="ich (will|möchte) nicht( dass( du( dir)?)?)?, nicht( mehr)?, nichts, nie",
    negation="nicht, nichts, nie, niemals, kein(e[nmrs]?)?, keinesfalls",
    mental=r"(verg|merk|wissen|weisst|erinner)\w*",
    editing=r"(entfern|streich|leer|bereinig|setz|zurück|nimm|mach|verwirf)\w*",
    hint=r"\w*(lösch|vergiss|vergess|entfern|speicher|merk|erinner|gedächtnis)\w*, weg\w+, verschwinden, "
    "einwilligung, daten, kennst, über mich",
    the="der, die, das, den, dem, des",
    this="diese[nmrs]?, aktuelle[ns]?, jetzige[ns]?, hier",
    that="(das|dies)( zurück| weg| raus)?",
    it="es, ihn, sie",
    my="meine?, meine[nmrs]",
    our="unser, unsere[nmrs]?",
    me="mich, mir, meiner? person, wer ich bin",
    all="alles, alle[nr]?, all, sämtliche[r]?, jegliche",
    what="was, worüber",
    which="was, die, das, worüber",
    last="letzte[nmrs]?, vorherige[nms]?, vorige[nms]?, vorangegangene[ns]?",
    chat="gespräch, unterhaltung, chat, konversation",
    session="sitzung, session, thread, dialog",
    chats="gespräche, unterhaltungen, chats, konversationen",
    we_had="(das|die|den) wir hatten",
    message="nachricht, eingabe",
    history="verlauf, chatverlauf, chat-verlauf, gesprächsverlauf, chatverläufe, historie, chathistorie, "
    "nachrichten, (dein|ihr) gedächtnis, deinen speicher, deine erinnerungen",
    data="(persönlichen? |personenbezogenen? |gespeicherten? )?(daten|informationen|infos), erinnerungen",
    things="erwähnung(en)?, spur(en)?, notizen, sachen, dinge, angaben, details",
    profile="profil, angaben",
    speaker="(ich|wir)( dir| ihnen)?",
    said="(gesagt|erzählt|getippt|gefragt|geteilt|anvertraut|geschrieben|geschickt)( habe?| haben)?, "
    "(besprochen|gesprochen|geredet|erwähnt|verraten)( habe?| haben)?, sagte, schrieb, erzählte",
    just="gerade( eben)?, eben, soeben, zuletzt",
    ever="je, jemals",
    you="du( dir)?, sie",
    know="weisst, wissen, hast, haben, (gespeichert|gemerkt|gesammelt|gelernt) (hast|haben)",
    about="über, bezüglich, zum thema",
    on="zu, zum, zur, von, an, mit",
    of="von, vom",
    inside="in, im, aus, von",
    today="heute, heutige[ns]?",
    yesterday="gestern, gestrige[ns]?",
    last_time="(das |beim |vom )?letzte[ns]? mal",
    earlier="vorhin, vorher, früher, neulich, letzte woche, oben, davor",
    from_memory="aus (deinem|ihrem) (gedächtnis|speicher), aus (deiner|deinen) erinnerung(en)?",
    that_i="(dass|wo)(?= (ich|meine?) )",
    detail="adresse, anschrift, (e-?)?mail-?adresse, (telefon|handy)nummer, namen?, geburtstag, "
    "geburtsdatum, alter, wohnort, standort, arbeitgeber, beruf, gehalt, vorlieben, diagnose, krankheit, "
    "medikamente, allergien?",
    small="ich, mein(e[nmrs]?)?, unser(e[nmrs]?)?, der, die, das, den, dem, ein(e[nmr]?)?, es, bin, habe?, "
    "ist",
    link="und, aber, oder, dann, wenn, falls, ausser, sobald, nachdem, bevor, bis, weil, für, erst, "
    "erstmal, später, morgen, nur, kurz, aus, im, in (der|dem|den|meine[rm]), gefragt",
    elsewhere=r"browser\w*, such\w+, cookies?, cache, datei(en)?, ordner, festplatte, datenbank, tabellen?, "
    "zeilen?, spalten?, queue, server, code, funktion, commit, branch, entwurf, dokument, folien?, text, "
    "präsentation, absatz, satz, wort, liste, kalender, termine?, postfach, foto, whatsapp, slack, "
    "discord, facebook, instagram, google, chrome, youtube",
)
