"""The words of Spanish orders."""

from afterdelete.memory.instructions.vocabulary import Vocabulary

SPANISH = Vocabulary(
    # Only its accent tells "I forgot" from the polite "forget".
    spellings="q=que, ke=que, del=de el, olvidé=olvidaba, borré=borraba, eliminé=eliminaba, "
    "olvidame=olvida me, olvidalo=olvida lo, olvidala=olvida lo, olvidarlo=olvidar lo, borralo=borra lo, "
    "borrala=borra lo, borrarlo=borrar lo, borrarla=borrar lo, eliminalo=elimina lo, eliminala=elimina lo, "
    "eliminarlo=eliminar lo, eliminarla=eliminar lo",
    please="por favor, porfavor, porfa, porfis?, xfa, xfavor, x favor, pls, plis, please",
    filler="(muchas )?gracias, ya, ahora( mismo)?, por completo, completamente, para siempre, "
    "definitivamente, permanentemente, de inmediato, entera, entero",
    greeting="hola, oye, hey, ey",
    opening="sí, ok, vale, bueno, pues, ay, uy, ups, ah, eh, y, entonces, mejor, perdón, espera, mira, "
    "che, simplemente",
    aside="adiós, chao, qué vergüenza, (eso|esto) (era|es|fue) (muy )?(privado|personal|confidencial)",
    preface="buen[oa]s( días| tardes| noches)?, lo siento, (eso )?fue un error, "
    "me equivoqué( de (chat|ventana))?, no debí (decir|enviar|escribir) eso",
    regret="privad[oa], personal, privacidad, confidencial, secreto, vergüenza, rgpd, no debí, no debería, "
    "no quería, sin querer, por error, me equivoqué, no era para ti, retiro lo dicho, contraseña, "
    "demasiado, arrepiento",
    can_you="(me )?(puedes|podés|podrías|puede|podría)( usted)?, te importaría",
    i_want_you_to="(quiero|necesito|quisiera|me gustaría|te pido|le pido|solicito|exijo) que( te| se)?, "
    "(solicito|exijo|pido) (la|el)",
    maybe="serías? tan amable de, quiero, quisiera, necesito, me gustaría, deseo, debes, deberías, "
    "tienes que, vamos a, podemos, es posible, (prefiero|preferiría) que, te agradecería que, "
    "hazme el favor de, favor de, ayúdame a",
    question="cómo, por qué, cuándo, quién, dónde, si (te|le|yo|se), puedo, debo, debería, se puede",
    narration=r"se, me, te, le, nos, yo, él, ella, al, a, siempre, he, ha, (mi|su|la|el|este|esta) \w+",
    imperative="olvida, olvídate, olvídese, borra, bórrame, elimina, elimíname, retira, suprime, quita, "
    "limpia, tacha, descarta, destruye, vacía, reinicia, resetea, deshazte de, deja de (recordar|guardar)",
    requested="olvidar, olvidarte, olvide, olvides, olviden, olvidaras, olvidemos, borrar, borrarme, "
    "borre, borres, borren, borraras, eliminar, elimine, elimines, eliminen, eliminaras, suprimir, "
    "suprima, suprimas, quitar, quites, limpiar, limpies, (supresión|eliminación|borrado) de",
    telling="recuerdo, olvidaré, olvidaste, borraste, eliminaste, olvido, olvidaba, borro, borraba, "
    "elimino, eliminaba, limpio, quito, barra, vacío",
    keep="recuerdes, recuerde, (te )?acuerdes, memorices, sepas, guardes, (se )?guarden?, quede, "
    "almacenes, conserves, registres, haz como si, haz de cuenta que, finge que",
    ban="no quiero que, no, nunca",
    negation="no, nunca, jamás, ni, tampoco, nada",
    mental=r"(olvid|recuerd|acuerd|sepa|recordar|memori)\w*",
    editing=r"(quit|retir|limpi|tach|descart|vaci|reinici|reset|suprim|guardar)\w*",
    hint=r"(olvid|borr|elimin|suprim|guard|recuerd|record|memori|desapare)\w*, consentimiento, mis datos, "
    "conoces, de mí(?= $)",
    the="el, la, los, las, lo",
    this="este, esta, actual, presente",
    that="eso, esto, ese, esa",
    it="lo",
    my="mi, mis",
    our="nuestr[oa]s?",
    me="mí, me, mi persona, quién soy",
    all="tod[oa]s?, nada, cualquier",
    what="lo que, cuanto",
    which="(lo )?que, cuanto",
    last="últim[oa], anterior, pasad[oa], previ[oa]",
    chat="conversación, chat, charla, plática, conver",
    session="sesión, hilo, diálogo",
    chats="conversaciones, chats, charlas, pláticas",
    we_had="que tuvimos",
    message="mensaje, msj, (cosa )?que (te )?(dije|escribí|conté|envié|mandé)",
    history="historial, mensajes, tu memoria, tus recuerdos",
    data="(datos?|información|info)( personal(es)?)?, recuerdos",
    things="mención, menciones, rastros?, cosas?, detalles, lo(?= de )",
    profile="perfil, registros?",
    speaker="(yo )?(te|le), yo",
    said="dije, conté, escribí, mencioné, comenté, compartí, envié, mandé, hablamos, platicamos, "
    "(he|hemos) (dicho|contado|escrito|hablado|compartido), dicho, decir(te)?, escribir(te)?, contar(te)?, "
    "enviar(te)?, mandar(te)?",
    just="acabo de, recién",
    ever="alguna vez",
    you="tú, usted",
    know="sabes, sabe, sepas, recuerdas, recuerdes, (tienes|tengas|tienen?|tengan?)( guardad[oa]s?)?, "
    "has (guardado|aprendido), guardaste",
    about="sobre, de, acerca de, respecto a, relacionad[oa] con, relativ[oa] a",
    on="con",
    of="de",
    inside="en, de, durante",
    today="hoy",
    yesterday="ayer",
    last_time="la (última vez|vez pasada|vez anterior|otra vez)",
    earlier="antes, anoche, hace (un )?rato, la semana pasada, el otro día, arriba",
    from_memory="de tu memoria, de tus (recuerdos|registros)",
    that_i="que(?= (soy|tengo|estoy|vivo|trabajo|mi|me) ), dónde(?= (vivo|trabajo) )",
    detail="dirección, domicilio, dirección de correo, (número de )?(teléfono|móvil|celular), nombre, "
    "apellido, cumpleaños, fecha de nacimiento, edad, ubicación, empresa, sueldo, salario, preferencias, "
    "diagnóstico, enfermedad, medicación, alergias?",
    small="mi, mis, nuestr[oa]s?, el, la, los, las, lo, un, una, de, en, me, soy, tengo, estoy, eso, esto",
    link="y, pero, o, si, excepto, salvo, menos, cuando, después, antes, hasta, porque, por, para, luego, "
    "mañana, solo, un momento, (de|en) (el|la|los|las|este|esta|mi), broma, pregunté",
    elsewhere="navegador, navegación, búsquedas?, cookies?, caché, archivos?, carpetas?, disco, base, "
    "tablas?, filas?, columnas?, cola, servidor, código, función, commit, rama, borrador, documento, "
    "texto, presentación, párrafo, frase, palabra, lista, calendario, citas?, foto, whatsapp, slack, "
    "discord, facebook, instagram, google, chrome, youtube",
)
