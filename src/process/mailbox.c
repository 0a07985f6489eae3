#include "process/mailbox.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/array.h"
#include "base/fs.h"

enum { READ_SIZE = 1 << 16, LONGEST_LETTER = 1 << 27, MOST_ENCLOSED = 64 };

struct parcel {
    struct iovec piece;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message;
};

static void parcel_init(struct parcel *parcel, const void *bytes, size_t size)
{
    *parcel = (struct parcel){.piece = {(void *)bytes, size}};
    parcel->message = (struct msghdr){.msg_iov = &parcel->piece,
                                      .msg_iovlen = 1,
                                      .msg_control = parcel->control,
                                      .msg_controllen = sizeof parcel->control};
}

bool mailbox_pair(int ends[2])
{
    ends[0] = ends[1] = -1;
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
}

void mailbox_close(struct mailbox *mailbox)
{
    fs_close(&mailbox->fd);
    for (size_t i = 0; i < mailbox->enclosed_count; i++)
        close(mailbox->enclosed[i]);
    free(mailbox->enclosed);
    buf_free(&mailbox->unread);
    *mailbox = (struct mailbox){.fd = -1, .is_closed = true};
}

bool mailbox_send_bytes(int fd, const void *bytes, size_t size, int enclosed)
{
    for (size_t at = 0; at < size;) {
        struct parcel parcel;
        parcel_init(&parcel, (const char *)bytes + at, size - at);
        struct cmsghdr *header = CMSG_FIRSTHDR(&parcel.message);
        *header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(header), &enclosed, sizeof enclosed);
        if (enclosed < 0 || at > 0)
            parcel.message.msg_controllen = 0;
        ssize_t sent = sendmsg(fd, &parcel.message, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        at += (size_t)MAX(sent, 0);
    }
    return true;
}

bool mailbox_send(struct mailbox *mailbox, json_t *letter, int enclosed)
{
    struct buf line = {0};
    json_add_value(&line, letter);
    buf_putc(&line, '\n');
    bool sent = mailbox_send_bytes(mailbox->fd, line.data, line.size, enclosed);
    buf_free(&line);
    json_decref(letter);
    return sent;
}

static bool read_more(struct mailbox *mailbox)
{
    struct parcel parcel;
    parcel_init(&parcel, buf_reserve(&mailbox->unread, READ_SIZE), READ_SIZE);
    ssize_t got = recvmsg(mailbox->fd, &parcel.message, MSG_CMSG_CLOEXEC);
    const struct cmsghdr *header = got > 0 ? CMSG_FIRSTHDR(&parcel.message) : NULL;
    if (header != NULL && header->cmsg_type == SCM_RIGHTS)
        memcpy(ARRAY_ADD(mailbox->enclosed, mailbox->enclosed_count, -1), CMSG_DATA(header),
               sizeof(int));
    if (got > 0)
        buf_resize(&mailbox->unread, mailbox->unread.size + (size_t)got);
    mailbox->is_closed |= got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR) ||
                          mailbox->unread.size > LONGEST_LETTER ||
                          mailbox->enclosed_count > MOST_ENCLOSED;
    return !mailbox->is_closed && (got > 0 || errno == EINTR);
}

json_t *mailbox_receive(struct mailbox *mailbox)
{
    struct buf *unread = &mailbox->unread;
    const char *end;
    for (size_t searched = 0;
         (end = memchr(buf_text(unread) + searched, '\n', unread->size - searched)) == NULL;) {
        searched = unread->size;
        if (mailbox->is_closed || !read_more(mailbox))
            return NULL;
    }
    size_t size = (size_t)(end - unread->data);
    json_t *letter = json_parse(unread->data, size, NULL);
    buf_consume(unread, size + 1);
    if (json_is_object(letter))
        return letter;
    json_decref(letter);
    buf_free(unread);
    mailbox->is_closed = true;
    return NULL;
}

int mailbox_take_enclosed(struct mailbox *mailbox)
{
    if (mailbox->enclosed_count == 0)
        return -1;
    int fd = mailbox->enclosed[0];
    memmove(mailbox->enclosed, mailbox->enclosed + 1, --mailbox->enclosed_count * sizeof fd);
    return fd;
}

bool mailbox_receive_bytes(struct mailbox *mailbox, void *bytes, size_t size)
{
    size_t at = MIN(size, mailbox->unread.size);
    memcpy(bytes, buf_text(&mailbox->unread), at);
    buf_consume(&mailbox->unread, at);
    while (at < size && !mailbox->is_closed) {
        ssize_t got = recv(mailbox->fd, (char *)bytes + at, size - at, MSG_WAITALL);
        mailbox->is_closed = got == 0 || (got < 0 && errno != EINTR);
        at += (size_t)MAX(got, 0);
    }
    return at == size;
}

json_t *mailbox_ask(struct mailbox *mailbox, json_t *letter, int enclosed)
{
    return mailbox_send(mailbox, letter, enclosed) ? mailbox_receive(mailbox) : NULL;
}
