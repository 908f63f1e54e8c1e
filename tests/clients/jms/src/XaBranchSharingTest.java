import static org.junit.jupiter.api.Assertions.*;

import javax.jms.*;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.junit.jupiter.api.Test;

/** XA branches belong to the broker, so a transaction manager may use any connection for any step. */
class XaBranchSharingTest extends Scenario {
    private final Xid xid = XaBranch.xid(id, 1);

    @Test
    void anotherConnectionJoinsTheBranch() throws Exception {
        XaBranch first = XaBranch.open(this);
        XaBranch second = XaBranch.open(this);
        assertTrue(first.resource().isSameRM(second.resource()));
        first.within(xid, () -> send(first.session(), queue, "first"));
        second.resource().start(xid, XAResource.TMJOIN);
        send(second.session(), queue, "second");
        second.resource().end(xid, XAResource.TMSUCCESS);
        first.resource().prepare(xid);
        first.resource().commit(xid, false);

        expectRemaining(queue, "first", "second");
    }

    @Test
    void suspendedBranchResumes() throws Exception {
        XaBranch branch = XaBranch.open(this);
        branch.resource().start(xid, XAResource.TMNOFLAGS);
        send(branch.session(), queue, "before");
        branch.resource().end(xid, XAResource.TMSUSPEND);
        branch.resource().start(xid, XAResource.TMRESUME);
        send(branch.session(), queue, "after");
        branch.resource().end(xid, XAResource.TMSUCCESS);
        branch.resource().commit(xid, true);

        expectRemaining(queue, "before", "after");
    }

    @Test
    void branchWithoutWorkIsReadOnly() throws Exception {
        XaBranch branch = XaBranch.open(this);
        branch.within(xid, () -> { });

        assertEquals(XAResource.XA_RDONLY, branch.resource().prepare(xid));
        assertFalse(branch.inDoubt(xid));
    }

    @Test
    void preparedReceiveIsWithheldUntilAnotherConnectionDecides() throws Exception {
        send(queue, "in doubt");
        XaBranch branch = XaBranch.open(this);
        MessageConsumer input = branch.session().createConsumer(queue);
        branch.within(xid, () -> expect(input, "in doubt"));
        branch.resource().prepare(xid);
        branch.connection().close();
        expectRemaining(queue);

        XaBranch.open(this).resource().rollback(xid);
        assertTrue(expect(consumer(queue), "in doubt").getJMSRedelivered());
    }

    @Test
    void secondPhaseWithoutTheFirstIsAProtocolError() throws Exception {
        XaBranch branch = XaBranch.open(this);
        branch.within(xid, () -> send(branch.session(), queue, "early"));

        XAException refusal = assertThrows(XAException.class, () -> branch.resource().commit(xid, false));
        assertEquals(XAException.XAER_PROTO, refusal.errorCode);
        expectRemaining(queue);
    }
}
