"""The words of English orders."""

from afterdelete.memory.instructions.vocabulary import Vocabulary

ENGLISH = Vocabulary(
    spellings="u=you, ya=you, ur=your, abt=about, bout=about, wat=what, wut=what, dis=this, dat=that, "
    "teh=the, evrything=everything, everythin=everything, 2day=today, prev=previous, cud=could, del=delete",
    please="please, pls+, plz+, plea?se+, kindly",
    filler="thanks, thank you, thx, ty, now, asap, immediately, completely, entirely, permanently, "
    "forever, for good, whole, entire, damn, fucking",
    greeting="hi, hello, hey, yo",
    opening="yes, yeah, ok, okay, alright, oh, oops, whoops, um+, uh+, ugh, hm+, so, also, and, then, "
    "just, actually, sorry, wait, well, btw, go ahead and",
    aside="for me, bye, goodbye, cheers, a lot, i (said|shared) too much, "
    "(that|this|it) (was|is) (too )?(private|personal|confidential|embarrassing)",
    preface="good (morning|evening), that was a mistake, my (bad|mistake), wrong (chat|window), "
    "i shouldnt have (said|sent|shared) (that|this|it)",
    regret="private, personal, privacy, confidential, secret, sensitive, embarrassing, gdpr, ccpa, "
    "shouldnt have, should not have, didnt mean, not meant, wasnt meant, wrong (chat|window|person), "
    "by (mistake|accident), accidentally, password, too much, overshared, (not|wasnt|isnt) for you, "
    "regret, ssn",
    can_you="(can|could|would) you, (would|do) you mind",
    i_want_you_to="(i want|i need|i would like|id like)( you to| to have| for you to)?, "
    "i (hereby )?(request|demand|ask)( that you| you to| the)?, im (asking you to|requesting( the)?)",
    maybe="will you, you (can|could) (just|go ahead and), (be|are you) able to, "
    "(mind|how about|what about), you (can|may|should|must|need to|have to), "
    "(i want|i need|i would like|id like) to, i wanna, lets, can we, (can|could) i (get|have|ask you to), "
    r"i wish youd?, feel free to, time to, (id|i would|it would|itd)( \w+){1,3} if you( could| would)?, "
    r"would be \w+ if( you( could| would)?)?, (id|i would) (rather|prefer)( that)? you, is it possible to, "
    "any chance you (can|could), make sure (to|you), do me a favou?r and, help me",
    question="how, why, whether, if, did, does, do you, have you, should i, can i, what happens",
    narration="i, ive, ill, id, we, he, she, they, you, to, will, would, might, can, cant, could, should, "
    "was, were, is, are, be, been, have, had, a, from, for, of, always, often, sometimes, says?, said",
    imperative="forget, delete, erase, wipe, wipe out, purge, remove, clear, clear out, scratch, strike, "
    "scrub, discard, drop, reset, nuke, destroy, trash, unsend, retract, unlearn, expunge, get rid of, "
    "bin, empty, flush, ditch, toss, axe, scrap, unsee, unhear, lose, "
    r"(throw|take)(?= (\w+ )?(away|out|back) ), (stop|quit) (remembering|storing|keeping|saving)",
    requested="((to|should|must|can|could) be )?(forgotten|deleted|erased|wiped|purged|removed|cleared), "
    "gone, forgetting, deleting, erasing, wiping, removing, clearing, (erasure|deletion|removal) of",
    telling="forgotten, deleted, erased, wiped, purged, removed, cleared, gone, forgetting, deleting, "
    "erasing, wiping, removing, clearing, deletes, erases, wipes, removes, forgets, forgot, forge, forged, "
    "remote, clean, strive, strict, stroke, strife, rest, delta",
    keep="(to )?(remember|memori[sz]e|store|save|keep|retain|record|log|hold on to), to know, "
    "know(?= me ), remembering, storing, saving, keeping, "
    "(to be )?(remembered|stored|saved|kept|recorded|logged), pretend, act (like|as if)",
    ban="i (dont|do not|no longer) want( you)?, dont, do not, never, not, didnt, shouldnt",
    negation="not, no, never, dont, doesnt, didnt, wont, cannot, nothing, none, shouldnt, mustnt, isnt",
    mental=r"(forg|unlearn|unsee|unhear|know|remember|memori)\w*",
    editing=r"(remov|clear)\w*, scratch, strike, scrub, discard, drop, reset, take, throw, empty, flush, "
    "lose, ditch, toss, axe, scrap, storing, keeping, saving",
    hint=r"(forg[eo]t|delet|eras|wip|purg|remov|rememb|memor)\w*, disappear, servers, stranger, consent, "
    "my data, (know|met) (me|nothing), never met, slate",
    the="the, any",
    this="this, current, present",
    that="(that|this)( one)?( back| away| from the record| off the record)?, (that|the) last (one|bit|part)",
    it="it( back)?, them",
    my="my",
    our="our",
    me="me, myself, who i am",
    all="everything, anything, all, all of, every, each",
    what="what, whatever",
    which="that, which",
    last="last, previous, prior, latest, most recent",
    chat="conversation, convo, chat",
    session="session, thread, exchange, talk, discussion, dialog, dialogue",
    chats="conversations, convos, chats, discussions, (?<=our )sessions",
    we_had="(that )?we had",
    message="message, msg, thing (that )?i (said|told you|wrote|sent|typed)",
    history="history, messages, msgs, your (memory|memories), chat log, transcripts?",
    data="(personal |account |stored |saved )?(data|information|info|memories)",
    things="stuff, things?, traces?, mentions?, records?, notes, (personal )?details, facts, parts?, bit",
    profile="profile, record, records, details",
    speaker="i, we, ive, weve, i have, we have",
    said="said( to you)?, told you, mentioned, gave you, pasted, posted, asked( you)?, shared( with you)?, "
    "wrote, written, typed, sent( you)?, discussed, (talked|spoke|chatted)( about)?",
    just="just",
    ever="ever",
    you="you, youve, you have",
    know="know, remember, have, hold, got, stored, saved, learned, learnt, collected",
    about="about, regarding, concerning, (related|linked|tied) to, associated with",
    on="on, of, for",
    of="from, of",
    inside="in, from, during, of",
    today="today, todays",
    yesterday="yesterday, yesterdays",
    last_time="last time",
    earlier="earlier, before, previously, last (night|week|month), this (morning|afternoon|week), above",
    from_memory="(from|out of) your (memory|memories|records|history)",
    that_i="(the fact )?that(?= (i|im|ive|my) ), where(?= (i|my) ), i ever (mentioned|told you about)",
    detail="(home |work |e-?mail )?address, (phone|mobile)( number)?, (full |real |last )?name, birthday, "
    "date of birth, age, location, employer, job, salary, income, preferences, diagnosis, medications?, "
    "allerg(y|ies), medical history",
    small="that, this, it",
    link="and, but, or, so, then, if, unless, except, apart, other than, when, once, after, before, until, "
    "because, for, instead, later, tomorrow, only, (from|in|on) (the|this|that|my|our|your), asked",
    elsewhere="browser, browsing, search, cookies?, cache, (?<!on )files?, folders?, directory, disk, "
    "drive, database, db, tables?, rows?, columns?, queue, server, code, function, variable, commit, "
    "branch, git, bash, terminal, draft, document, slides?, paragraph, sentence, list, calendar, inbox, "
    "photo, whatsapp, slack, discord, facebook, instagram, google, chrome, youtube",
)
