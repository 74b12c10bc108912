"""The words with which sites name their actions, in the main languages of the web."""

import re
import unicodedata
from enum import IntEnum


class Verb(IntEnum):
    """What a phrase asks for. A higher one wins."""

    NONE = 0
    # The word names an action only sometimes: "archive" and "block" are also pages.
    MAY_CHANGE = 1
    CHANGES = 2
    LOGS_OUT = 3


_LOG_OUT = """
    logout, logoff, signout, signoff, log me out, sign me out, end session, close session, destroy session,
    abmelden, abmeldung, ausloggen, déconnexion, déconnecter, se déconnecter, me déconnecter,
    fermer la session, cerrar sesión, desconectar, desconectarse, desconexión, terminar sessão,
    encerrar sessão, disconnetti, disconnettiti, uitloggen, afmelden, wyloguj, wyloguj się, odhlásit,
    odhlásit se, logga ut, logg ut, log ud, kirjaudu ulos, kijelentkezés, deconectare, çıkış yap,
    oturumu kapat, đăng xuất, αποσύνδεση, выйти, вийти, завершить сеанс, ログアウト, サインアウト, 登出,
    注销, 註銷, 退出登录, 로그아웃, ออกจากระบบ, تسجيل الخروج, התנתק, התנתקות, लॉग आउट
"""
# These mean logging out only when they stand alone.
_LEAVE = "exit, quit, disconnect, quitter, salir, sair, esci, keluar, çıkış, выход, вихід, 退出, خروج"
_CHANGE = """
    delete, del, remove, destroy, erase, purge, wipe, revert, rollback, undelete, unsubscribe, unpublish,
    uninstall, deactivate, revoke, unfollow, upvote, downvote, reboot, shutdown, empty trash, move to trash,
    empty cart, clear cart, clear cache, flush cache, cache clear, cache flush, mark read, mark as read,
    mark all read, mark all as read, mark unread, mark as unread, add to cart, add to basket,
    add to wishlist, löschen, loeschen, entfernen, abbestellen, deaktivieren, in den warenkorb, supprimer,
    effacer, retirer, désabonner, se désabonner, désactiver, ajouter au panier, eliminar, borrar, quitar,
    suprimir, darse de baja, desactivar, añadir al carrito, excluir, apagar, remover, deletar, desativar,
    adicionar ao carrinho, elimina, cancella, rimuovi, disattiva, aggiungi al carrello, verwijderen,
    verwijder, usuń, skasuj, smazat, odstranit, ta bort, radera, slett, slet, poista, törlés,
    șterge, sil, kaldır, hapus, xóa, διαγραφή, удалить, стереть, откатить, отписаться, видалити, 削除,
    削除する, 消去, 删除, 刪除, 移除, 삭제, 삭제하기, ลบ, حذف, מחק, हटाएं
"""
# These name a page as often as an action, as in /blog/archive, /block/812345 or the German /wissen.
_PAGE_OR_CHANGE = """
    archive, trash, spam, block, lock, watch, install, subscribe, join, leave, follow, done, complete, update,
    sync, merge, star, pin, flag, set, stop, drop, move, clone, pay, refund, vote, bookmark, favorite,
    favourite, abonnieren, wissen
"""
_MAY_CHANGE = """
    mute, unmute, mark, renew, regenerate, accept all, reject all, approve, unapprove, reject, accept,
    decline, confirm, cancel, publish, activate, enable, disable, toggle, restore, undo, reset, clear,
    flush, discard, dismiss, unarchive, hide, unlock, unblock, ban, suspend, close, reopen, resolve,
    assign, promote, move up, move down, duplicate, like, unlike, unstar, unpin, unwatch, send, resend,
    restart, save, wiederherstellen, zurücksetzen, aktivieren, freigeben, genehmigen, ablehnen,
    stornieren, sperren, archivieren, veröffentlichen, restaurer, réinitialiser, activer, approuver,
    rejeter, annuler, bloquer, archiver, publier, restaurar, restablecer, activar, ativar, aprobar,
    aprovar, rechazar, rejeitar, cancelar, bloquear, archivar, arquivar, publicar, ripristina, attiva,
    approva, annulla, blocca, pubblica, herstellen, annuleren, przywróć, anuluj, восстановить, одобрить,
    отклонить, отменить, заблокировать, опубликовать, 復元, 承認, 恢复, 还原, 批准, 取消, 복원, 승인
"""
# What a command may hold besides its verb, as in "Delete this note". A title has other words.
_FILLERS = """
    do, go, now, my, me, this, the, all, selected, permanently, forever, everywhere,
    to, from, of, and, confirm,
    account, address, admin, article, attachment, auth, cart, comment, contact, customer, data, document,
    draft, entry, event, file, folder, group, image, item, list, member, message, node, note, order, page,
    photo, post, product, project, record, reply, revision, row, session, task, thread, topic, user,
    version, diese, diesen, dieses, alle, konto, beitrag, eintrag, seite, datei, kommentar, benutzer, notiz,
    artikel, ce, cet, cette, le, la, les, mon, tout, compte, fichier, commentaire, el, este, esta, mi, todo,
    tudo, o, a, minha, cuenta, conta, página, archivo, arquivo, comentario, nota, questo, questa, il, tutto,
    dit, deze, эту, этот, это, все, запись, страницу, файл, аккаунт, комментарий
"""
# With one of these words, a sentence asks for an action instead of describing it.
_URGING = "yes, ja, oui, sim, да, click, here, want, now"
_READ = """
    download, export, view, show, print, preview, read, open, next, previous, prev, more, older, newer,
    sort, search, list, details, pdf, csv, herunterladen, weiter, télécharger, suivant, descargar,
    siguiente, скачать
"""

_CAPITAL_IN_WORD = re.compile(r"(?<=[a-z])(?=[A-Z])")
_WORD = re.compile(r"[^\W\d_]+")
# No command is longer than this many characters, and the bound keeps the patterns below quick.
_LONGEST_COMMAND = 60


def words_of(text: str) -> list[str]:
    """Without case, accents and numbers. "deleteUser_7" gives "delete" and "user"."""
    text = _CAPITAL_IN_WORD.sub(" ", text).casefold()
    if not text.isascii():
        letters = unicodedata.normalize("NFKD", text.replace("ı", "i"))
        text = "".join(letter for letter in letters if not unicodedata.category(letter).startswith("M"))
    return _WORD.findall(text)


def _phrases(listing: str) -> frozenset[str]:
    """Spaces are left out, so that "log out", "log-out" and "logout" are the same."""
    return frozenset("".join(words_of(phrase)) for phrase in listing.split(","))


_VERBS = {
    phrase: verb
    for verb, listing in (
        (Verb.MAY_CHANGE, _PAGE_OR_CHANGE),
        (Verb.MAY_CHANGE, _MAY_CHANGE),
        (Verb.CHANGES, _CHANGE),
        (Verb.LOGS_OUT, _LOG_OUT),
    )
    for phrase in _phrases(listing)
}
_LEAVING, _FILLER_WORDS, _READING = _phrases(_LEAVE), _phrases(_FILLERS), _phrases(_READ)
_PAGE_NAMES, _URGING_WORDS = _phrases(_PAGE_OR_CHANGE), _phrases(_URGING)
_FILLER_WORDS |= {f"{word}s" for word in _FILLER_WORDS if len(word) > 3}


def command_in(words: list[str]) -> Verb:
    """The verb of a phrase that is a command and nothing else, such as "Log out" or "delete this note"."""
    joined = "".join(words)
    if not joined or len(joined) > _LONGEST_COMMAND:
        return Verb.NONE
    if joined in _LEAVING:
        return Verb.LOGS_OUT
    if len(words) == 1:
        return _VERBS.get(joined) or _verb_in_compound(joined)
    found = Verb.NONE
    for start in range(len(words)):
        for end in range(start + 1, len(words) + 1):
            if (verb := _VERBS.get("".join(words[start:end]))) and _FILLER_WORDS.issuperset(words[end:]):
                found = max(found, verb)
        if words[start] not in _FILLER_WORDS:
            break
    return found


def _verb_in_compound(word: str) -> Verb:
    """For a verb and a noun that are written as one word, such as "userlogout" or "deleteitem"."""
    for split in range(2, len(word) - 1):
        for verb, other in ((word[:split], word[split:]), (word[split:], word[:split])):
            is_noun = other in _FILLER_WORDS and (len(other) > 3 or other in ("do", "all"))
            if is_noun and _VERBS.get(verb, Verb.NONE) > Verb.MAY_CHANGE:
                return _VERBS[verb]
    return Verb.NONE


def verb_at_either_end(words: list[str]) -> Verb:
    """The verb of a phrase that may have any object, such as "delete invoice" or "invoice delete"."""
    if len("".join(words)) > _LONGEST_COMMAND:
        return Verb.NONE
    # Beside any other word, "del" is more likely Spanish or Italian.
    ends = {"".join(end) for end in (words[:1], words[:2], words[-2:], words[-1:])} - {"del"}
    return max([command_in(words), *(_VERBS.get(end, Verb.NONE) for end in ends)])


def is_plain_verb(words: list[str]) -> bool:
    """Whether the words are just a verb, and one that seldom names a page."""
    joined = "".join(words)
    return joined in _VERBS and joined not in _PAGE_NAMES


def describes(words: list[str]) -> bool:
    """Whether they are a title, such as "How to close your account" or "Deleting your account"."""
    is_gerund = bool(words) and words[0].endswith("ing")
    return (is_gerund or len(words) > 3) and _URGING_WORDS.isdisjoint(words)


def only_reads(words: list[str]) -> bool:
    """Whether one of the words says that the link shows or downloads something."""
    return not _READING.isdisjoint(words)
